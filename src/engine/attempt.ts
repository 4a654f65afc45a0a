import { DiagnosedError, type Diagnosis, diagnose, FatalError } from '../diagnoses/diagnosis.ts';
import type { Settings } from '../input/settings/table.ts';
import { CommandError, type Scope } from '../system/command.ts';
import { errorMessage } from '../system/errors.ts';
import { childAbort } from '../system/poll.ts';
import { blockBehind } from './block-behind.ts';
import type { Journal } from './journal.ts';
import { Progress } from './progress.ts';
import type { Facts } from './state.ts';
import { type Action, type Blocked, blocked, type Done, type Looker, type Looking, type Step } from './step.ts';

export type Run<World, Tools> = Scope & {
  settings: Settings;
  journal: Journal;
  /** Given to looks. It can only read. */
  world: World;
  /** Given to actions. */
  tools: Tools;
  /** Asked before every look. An action that it returns is performed instead of that look. */
  interruption?(): Action<Tools> | undefined;
};

/** Looks, acts and looks again until the step is done or its time is up. Rejects with a DiagnosedError. */
export async function runAttempt<World, Tools>(
  step: Step<World, Tools>,
  run: Run<World, Tools>,
  number: number,
  timeout: number,
): Promise<Done> {
  const { name } = step;
  const { journal } = run;
  const limit = childAbort(run.signal);
  const log = run.log.child({ step: name, attempt: number });
  const scoped = { ...run, signal: limit.signal, log };
  const previousError = journal.step(name)?.lastError;
  const looker = 'begin' in step ? step.begin() : step;
  journal.updateStep(name, { attempts: number });
  const progress = new Progress(name, scoped, timeout, limit.abort);
  try {
    return await converge(looker, scoped, { number, previousError }, progress);
  } catch (cause) {
    const isOverdue = limit.signal.aborted && !run.signal.aborted;
    if (isOverdue) throw new DiagnosedError(timeoutOf(name, cause, progress), { cause });
    throw cause instanceof DiagnosedError ? cause : new DiagnosedError(failureOf(name, cause), { cause });
  } finally {
    progress.end();
    limit.abort();
    await looker.end?.();
  }
}

async function converge<World, Tools>(
  looker: Looker<World, Tools>,
  run: Run<World, Tools>,
  history: Omit<Looking['attempt'], 'performed'>,
  progress: Progress,
): Promise<Done> {
  const { world, settings, journal, signal, log } = run;
  const performed: string[] = [];
  const attempt = { ...history, performed };
  const record = (facts: Facts): void => journal.commit(facts);
  const note = (facts: Facts): void => {
    journal.update(facts);
    journal.save();
  };
  const tools = { ...run.tools, signal, log, record, note };
  let justPerformed: string | undefined;
  for (;;) {
    const context = { ...world, settings, state: journal.state, attempt, signal, log };
    const found = await orBlocked(() => run.interruption?.() ?? looker.look(context));
    // A look that was cut short has seen nothing.
    signal.throwIfAborted();
    if ('facts' in found && found.facts) journal.update(found.facts);
    if (found.kind === 'done') return found;
    if (found.kind === 'hopeless') throw new FatalError(found.diagnosis);
    if (found.kind === 'act') {
      if (found.label === justPerformed) throw new Error(`${found.label} had no effect.`);
      progress.acting(found.label);
    }
    const verdict = found.kind === 'act' ? await orBlocked(() => found.perform(tools)) : found;
    signal.throwIfAborted();
    justPerformed = found.kind === 'act' && !verdict ? found.label : undefined;
    if (justPerformed) performed.push(justPerformed);
    if (!verdict) continue;
    if (verdict.kind === 'blocked') progress.blocked(verdict.diagnosis);
    else await progress.waiting(verdict);
    await progress.pause();
  }
}

async function orBlocked<T>(work: () => T): Promise<Awaited<T> | Blocked> {
  try {
    return await work();
  } catch (error) {
    const diagnosis = blockBehind(error);
    if (diagnosis) return blocked(diagnosis);
    throw error;
  }
}

function failureOf(step: string, error: unknown): Diagnosis {
  return diagnose(error instanceof CommandError ? 'command-failed' : 'step-failed', `${step}: ${errorMessage(error)}`);
}

function timeoutOf(step: string, error: unknown, { overdue, explanation }: Progress): Diagnosis {
  const seen = `${step} ${overdue}.`;
  if (explanation) return { ...explanation, seen: `${seen} ${explanation.seen}` };
  const hung = error instanceof CommandError ? `\n${error.message}` : '';
  return diagnose('step-timed-out', seen + hung);
}
