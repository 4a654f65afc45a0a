import { BlockedError, DiagnosedError, type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { CommandError } from '../system/command.ts';
import { formatDuration } from '../system/duration.ts';
import { errorMessage } from '../system/errors.ts';
import { childAbort, pause } from '../system/poll.ts';
import { Progress } from './progress.ts';
import { type Attempt, act, type Blocked, blocked, type Done, type Run, type Step } from './step.ts';

/** Looks, acts and looks again until the step is done or its time is up. Rejects with a DiagnosedError. */
export async function runAttempt<Context>(
  step: Step<Context>,
  run: Context & Run,
  number: number,
  timeout: number,
): Promise<Done> {
  const limit = childAbort(run.signal);
  const log = run.log.child({ step: step.name, attempt: number });
  const performed: string[] = [];
  const memories = new Map<() => object, { stop?: () => Promise<void> }>();
  const attempt: Context & Attempt = {
    ...run,
    signal: limit.signal,
    log,
    number,
    once: (label, perform) => (performed.includes(label) ? undefined : act(label, perform)),
    memory<T extends object>(create: () => T): T {
      if (!memories.has(create)) memories.set(create, create());
      return memories.get(create) as T;
    },
  };
  run.journal.updateStep(step.name, { attempts: number });
  const progress = new Progress(step.name, attempt, timeout, limit.abort);
  try {
    return await converge(step, attempt, progress, performed);
  } catch (error) {
    const reason = limit.signal.aborted ? `timed out after ${formatDuration(timeout)}` : undefined;
    if (reason && !run.signal.aborted) throw new DiagnosedError(timeoutOf(step.name, reason, error, progress));
    throw error instanceof DiagnosedError ? error : new DiagnosedError(failureOf(step.name, error));
  } finally {
    progress.end();
    limit.abort();
    for (const memory of memories.values()) await memory.stop?.();
  }
}

async function converge<Context>(
  step: Step<Context>,
  attempt: Context & Attempt,
  progress: Progress,
  performed: string[],
): Promise<Done> {
  let justPerformed: string | undefined;
  for (;;) {
    const found = await orBlocked(() => step.look(attempt));
    // A look that was cut short has seen nothing.
    attempt.signal.throwIfAborted();
    if (found.kind === 'done') return found;
    if (found.kind === 'act') {
      if (found.label === justPerformed) throw new Error(`${found.label} had no effect.`);
      progress.acting(found.label);
    }
    const verdict = found.kind === 'act' ? await orBlocked(found.perform) : found;
    justPerformed = found.kind === 'act' && !verdict ? found.label : undefined;
    if (justPerformed) performed.push(justPerformed);
    if (!verdict) continue;
    attempt.signal.throwIfAborted();
    if (verdict.kind === 'blocked') progress.blocked(verdict.diagnosis);
    else await progress.waiting(verdict);
    await pause(progress.since, attempt.signal);
  }
}

async function orBlocked<T>(work: () => T): Promise<Awaited<T> | Blocked> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof BlockedError) return blocked(error.diagnosis);
    throw error;
  }
}

function failureOf(step: string, error: unknown): Diagnosis {
  return diagnose(error instanceof CommandError ? 'command-failed' : 'step-failed', `${step}: ${errorMessage(error)}`);
}

function timeoutOf(step: string, reason: string, error: unknown, { activity, explanation }: Progress): Diagnosis {
  const seen = `${step} ${reason} waiting for ${activity}.`;
  if (explanation) return { ...explanation, seen: `${seen} ${explanation.seen}` };
  const hung = error instanceof CommandError ? `\n${error.message}` : '';
  return diagnose('step-timed-out', seen + hung);
}
