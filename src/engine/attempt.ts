import { BlockedError, DiagnosedError, type Diagnosis, diagnose, FatalError } from '../diagnoses/diagnosis.ts';
import { CommandError, type Scope } from '../system/command.ts';
import { errorMessage } from '../system/errors.ts';
import { childAbort } from '../system/poll.ts';
import type { Journal } from './journal.ts';
import { Progress } from './progress.ts';
import {
  type Action,
  type Attempt,
  type Blocked,
  type Budget,
  blocked,
  type Done,
  type Step,
  type StepLogic,
  type Work,
} from './step.ts';

export type Run<W extends Work> = Scope & {
  journal: Journal<W['state']>;
  readers: W['readers'];
  writers: W['writers'];
  /** For the steps that have none of their own. */
  budget(readers: W['readers']): Budget;
  /** The block that an error stands for, if this kind of work knows of one. */
  blockBehind(error: unknown): Diagnosis | undefined;
  /** Asked before every look. An action that it returns is performed instead of that look. */
  interruption?(): Action<W> | undefined;
};

/** Looks, acts and looks again until the step is done or its time is up. Rejects with a DiagnosedError. */
export async function runAttempt<W extends Work>(
  step: Step<W>,
  run: Run<W>,
  number: number,
  timeout: number,
): Promise<Done> {
  const { name } = step;
  const { journal } = run;
  const limit = childAbort(run.signal);
  const log = run.log.child({ step: name, attempt: number });
  const scoped = { ...run, signal: limit.signal, log };
  const previousError = journal.step(name)?.lastError;
  const logic = 'begin' in step ? step.begin() : step;
  journal.updateStep(name, { attempts: number });
  const progress = new Progress(name, scoped, timeout, limit.abort);
  try {
    return await converge(logic, scoped, { number, previousError }, progress);
  } catch (cause) {
    const isOverdue = limit.signal.aborted && !run.signal.aborted;
    if (isOverdue) throw new DiagnosedError(timeoutOf(name, cause, progress), { cause });
    throw cause instanceof DiagnosedError ? cause : new DiagnosedError(failureOf(name, cause), { cause });
  } finally {
    progress.end();
    limit.abort();
    await logic.end?.();
  }
}

async function converge<W extends Work>(
  logic: StepLogic<W>,
  run: Run<W>,
  history: Omit<Attempt, 'performed'>,
  progress: Progress,
): Promise<Done> {
  const { readers, journal, signal, log } = run;
  const performed: string[] = [];
  const attempt = { ...history, performed };
  const record = (facts: object): void => journal.commit(facts);
  const note = (facts: object): void => {
    journal.update(facts);
    journal.save();
  };
  const writers = { ...run.writers, signal, log, record, note };
  let justPerformed: string | undefined;
  for (;;) {
    const context = { ...readers, state: journal.state, attempt, signal, log };
    const found = await orBlocked(run, () => run.interruption?.() ?? logic.look(context));
    // An aborted look may have taken its failed requests for answers, so its verdict is dropped.
    signal.throwIfAborted();
    if ('facts' in found && found.facts) journal.update(found.facts);
    if (found.kind === 'done') return found;
    if (found.kind === 'hopeless') throw new FatalError(found.diagnosis);
    if (found.kind === 'act') {
      if (found.label === justPerformed) throw new Error(`${found.label} had no effect.`);
      progress.acting(found.label);
    }
    const verdict = found.kind === 'act' ? await orBlocked(run, () => found.perform(writers)) : found;
    signal.throwIfAborted();
    justPerformed = found.kind === 'act' && !verdict ? found.label : undefined;
    if (justPerformed) performed.push(justPerformed);
    if (!verdict) continue;
    if (verdict.kind === 'blocked') progress.blocked(verdict.diagnosis);
    else await progress.waiting(verdict);
    await progress.pause();
  }
}

async function orBlocked<T>(
  { blockBehind }: Pick<Run<Work>, 'blockBehind'>,
  work: () => T,
): Promise<Awaited<T> | Blocked> {
  try {
    return await work();
  } catch (error) {
    const diagnosis = error instanceof BlockedError ? error.diagnosis : blockBehind(error);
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
