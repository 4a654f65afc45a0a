import { setTimeout as sleep } from 'node:timers/promises';
import { type CatalogueEntry, catalogue, type DiagnosisId } from '../diagnoses/catalogue/index.ts';
import { type Diagnosis, oneLine } from '../diagnoses/diagnosis.ts';
import type { Scope } from '../system/command.ts';
import { pauseAfter } from '../system/poll.ts';
import { formatDuration } from '../system/units.ts';
import type { Journal } from './journal.ts';
import type { RunRecord } from './record.ts';
import type { Waiting } from './step.ts';

const explainEvery = 2000;
/** The limit for one look while the attempt's own clock is stopped, so that a hung look cannot last for ever. */
const longestUntimedLook = 60_000;
/** An action that is repeated after a block, and runs this long without meeting it again, has got past it. */
const recoveryTime = 20_000;
const blockedPause = 1000;
/** An untimed wait is for another step or program, which needs the CPU more than our polling does. */
const shortestUntimedPause = 100;
/** Many blocks end within moments, so a new one is looked at more often. */
const youngBlock = { age: 3000, pause: 250 };

type Block = { id: DiagnosisId; isShown: boolean; action?: string };

type Reporter = Scope & { journal: Pick<Journal<RunRecord>, 'updateStep'> };

const entryOf = ({ id }: { id: DiagnosisId }): CatalogueEntry => catalogue[id];

/** An attempt's clock, and what `status` shows of it. */
export class Progress {
  explanation: Diagnosis | undefined;
  /** What to report if the present timer runs out. */
  overdue = '';
  readonly #step: string;
  readonly #run: Reporter;
  readonly #timeout: number;
  readonly #expire: () => void;
  #activity = 'a first look';
  /** When the present wait began. */
  #since = performance.now();
  #deadline: number;
  #timer: NodeJS.Timeout | undefined;
  #block: Block | undefined;
  #isUntimed = false;
  /** When the clock was stopped, by a block or an untimed wait. */
  #stoppedAt: number | undefined;
  #action: string | undefined;
  #explainedAt = 0;
  #furthest = 0;

  constructor(step: string, run: Reporter, timeout: number, expire: () => void) {
    this.#step = step;
    this.#run = run;
    this.#timeout = timeout;
    this.#expire = expire;
    // A node's wall clock may jump while it boots, so this is the monotonic one.
    this.#deadline = performance.now() + timeout;
    this.#show();
  }

  acting(label: string): void {
    this.#action = label;
    if (this.#block?.action !== label) {
      this.#moveOn(label);
      return;
    }
    // The action that was blocked is being tried again. `status` keeps showing the block until it has got past it.
    const began = performance.now();
    this.#setTimer(Math.min(recoveryTime, this.#timeout), () => {
      this.#moveOn(label);
      this.#deadline = began + this.#timeout;
      this.#show();
    });
  }

  async waiting({ reason, explain, progress = 0, isUntimed = false }: Waiting): Promise<void> {
    const lastingCause = this.#block && entryOf(this.#block).stopsClock && (await this.#explain(explain));
    if (lastingCause && entryOf(lastingCause).stopsClock) return this.blocked(lastingCause);
    if (progress > this.#furthest) {
      this.#furthest = progress;
      this.#deadline = performance.now() + this.#timeout;
      this.#stoppedAt = undefined;
    }
    this.#moveOn(reason, isUntimed);
    this.#action = undefined;
    const interval = Math.min(explainEvery, this.#timeout / 2);
    if (!explain || performance.now() - Math.max(this.#since, this.#explainedAt) < interval) return;
    const explanation = await this.#explain(explain);
    if (explanation && entryOf(explanation).stopsClock) return this.blocked(explanation);
    if (explanation && explanation.id !== this.explanation?.id) this.#run.log.info(oneLine(explanation));
    this.explanation = explanation;
    this.#explainedAt = performance.now();
    this.#show();
  }

  blocked(diagnosis: Diagnosis): void {
    const before = this.#block;
    if (!before) this.#since = performance.now();
    this.#stoppedAt ??= performance.now();
    const { patience = 0 } = entryOf(diagnosis);
    const isShown = before?.isShown || performance.now() - this.#since >= patience * 1000;
    const isNews = isShown && !(before?.isShown && before.id === diagnosis.id);
    if (isNews) this.#run.log.warn(`blocked: ${oneLine(diagnosis)}`);
    const action = this.#action ?? (before?.id === diagnosis.id ? before.action : undefined);
    this.#block = { id: diagnosis.id, isShown, action };
    this.#action = undefined;
    this.#limitNextLook();
    const record = isShown ? ({ state: 'blocked', diagnosis, deadline: undefined } as const) : {};
    this.#run.journal.updateStep(this.#step, {
      waitingFor: `${diagnosis.id} to clear`,
      blockedBy: diagnosis.id,
      ...record,
    });
  }

  /** The pause before the next look. */
  async pause(): Promise<void> {
    const waited = performance.now() - this.#since;
    const isYoungBlock = !this.#block?.isShown && waited < youngBlock.age;
    const retryAfter = this.#block?.action && entryOf(this.#block).retryAfter;
    const oldBlockPause = retryAfter ? retryAfter * 1000 : blockedPause;
    const blockPause = isYoungBlock ? youngBlock.pause : oldBlockPause;
    const waitPause = Math.max(pauseAfter(waited), this.#isUntimed ? shortestUntimedPause : 0);
    await sleep(this.#block ? blockPause : waitPause, undefined, { signal: this.#run.signal });
  }

  end(): void {
    clearTimeout(this.#timer);
  }

  /** An explanation is only evidence, so failing to get one must not fail the step. */
  async #explain(explain: Waiting['explain']): Promise<Diagnosis | undefined> {
    const explanation = await (async () => explain?.())().catch(() => this.explanation);
    this.#run.signal.throwIfAborted();
    return explanation;
  }

  #moveOn(activity: string, isUntimed = false): void {
    const block = this.#block;
    if (block?.isShown) this.#run.log.info(`no longer blocked by ${block.id}`);
    const time = performance.now();
    if (block?.isShown) this.#deadline = time + this.#timeout;
    else this.#deadline += time - (this.#stoppedAt ?? time);
    this.#stoppedAt = isUntimed ? time : undefined;
    if (block || activity !== this.#activity) {
      this.#run.log.debug(`waiting for ${activity}`);
      this.#since = performance.now();
      this.explanation = undefined;
    }
    this.#block = undefined;
    this.#isUntimed = isUntimed;
    this.#activity = activity;
    this.#show();
  }

  #show(): void {
    const left = this.#deadline - performance.now();
    // Whole seconds, so that the state file does not change at every look.
    const wallClockDeadline = new Date(Math.round((Date.now() + left) / 1000) * 1000);
    if (this.#isUntimed) this.#limitNextLook();
    else {
      this.overdue = `timed out after ${formatDuration(this.#timeout)} waiting for ${this.#activity}`;
      this.#setTimer(left, this.#expire);
    }
    this.#run.journal.updateStep(this.#step, {
      state: 'running',
      waitingFor: this.#activity,
      blockedBy: undefined,
      diagnosis: this.explanation,
      deadline: this.#isUntimed ? undefined : wallClockDeadline.toISOString(),
    });
  }

  #limitNextLook(): void {
    const awaited = this.#block ? `${this.#block.id} to clear` : this.#activity;
    this.overdue = `was waiting for ${awaited} when one look took more than ${formatDuration(longestUntimedLook)}`;
    this.#setTimer(longestUntimedLook, this.#expire);
  }

  #setTimer(delay: number, then: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(then, Math.max(0, delay));
  }
}
