import { type CatalogueEntry, catalogue } from '../diagnoses/catalogue.ts';
import { type Diagnosis, oneLine } from '../diagnoses/diagnosis.ts';
import type { Attempt, Waiting } from './step.ts';

const explainEvery = 2000;
/** Being blocked uses none of an attempt's time, but a single look must still end. */
const longestBlockedLook = 60_000;

/** An attempt's clock, and what `status` shows of it. */
export class Progress {
  activity = 'a first look';
  explanation: Diagnosis | undefined;
  /** When the present wait began. */
  since = performance.now();
  readonly #step: string;
  readonly #attempt: Attempt;
  readonly #timeout: number;
  readonly #expire: () => void;
  #deadline: number;
  #timer: NodeJS.Timeout | undefined;
  #block: { id: string; shown: boolean; action?: string } | undefined;
  #action: string | undefined;
  #explainedAt = 0;
  #furthest = 0;

  constructor(step: string, attempt: Attempt, timeout: number, expire: () => void) {
    this.#step = step;
    this.#attempt = attempt;
    this.#timeout = timeout;
    this.#expire = expire;
    // The monotonic clock, because a node's wall clock may jump while it boots.
    this.#deadline = performance.now() + timeout;
    this.#show();
  }

  acting(label: string): void {
    this.#action = label;
    // Repeating the very action that was blocked is not yet news.
    if (this.#block?.action !== label) this.#moveOn(label);
  }

  async waiting({ reason, explain, progress = 0 }: Waiting): Promise<void> {
    if (progress > this.#furthest) this.#deadline = performance.now() + this.#timeout;
    this.#furthest = Math.max(progress, this.#furthest);
    this.#moveOn(reason);
    this.#action = undefined;
    const interval = Math.min(explainEvery, this.#timeout / 2);
    if (!explain || performance.now() - Math.max(this.since, this.#explainedAt) < interval) return;
    // It is only evidence, and its absence must not fail the step.
    const explanation = await (async () => explain())().catch(() => this.explanation);
    this.#attempt.signal.throwIfAborted();
    if (explanation && explanation.id !== this.explanation?.id) this.#attempt.log.info(oneLine(explanation));
    this.explanation = explanation;
    this.#explainedAt = performance.now();
    this.#show();
  }

  blocked(diagnosis: Diagnosis): void {
    if (!this.#block) this.since = performance.now();
    const { patience = 0 }: CatalogueEntry = catalogue[diagnosis.id];
    const shown = this.#block?.shown || performance.now() - this.since >= patience * 1000;
    if (shown && !(this.#block?.shown && this.#block.id === diagnosis.id)) {
      this.#attempt.log.warn(`blocked: ${oneLine(diagnosis)}`);
    }
    this.#block = { id: diagnosis.id, shown, action: this.#action };
    this.#action = undefined;
    this.#arm(longestBlockedLook);
    const waitingFor = `${diagnosis.id} to clear`;
    const record = shown ? ({ state: 'blocked', diagnosis, deadline: undefined } as const) : {};
    this.#attempt.journal.updateStep(this.#step, { waitingFor, ...record });
  }

  end(): void {
    clearTimeout(this.#timer);
  }

  #moveOn(activity: string): void {
    if (this.#block?.shown) {
      this.#attempt.log.info(`no longer blocked by ${this.#block.id}`);
      this.#deadline = performance.now() + this.#timeout;
    } else if (this.#block) this.#deadline += performance.now() - this.since;
    if (this.#block || activity !== this.activity) {
      this.#attempt.log.debug(`waiting for ${activity}`);
      this.since = performance.now();
      this.explanation = undefined;
    }
    this.#block = undefined;
    this.activity = activity;
    this.#show();
  }

  #show(): void {
    this.#arm(this.#deadline - performance.now());
    const deadline = new Date(
      Math.round((Date.now() - performance.now() + this.#deadline) / 1000) * 1000,
    ).toISOString();
    const record = { waitingFor: this.activity, diagnosis: this.explanation, deadline };
    this.#attempt.journal.updateStep(this.#step, { state: 'running', ...record });
  }

  #arm(delay: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#expire, Math.max(0, delay));
  }
}
