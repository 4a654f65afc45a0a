import pRetry from 'p-retry';
import { DiagnosedError, FatalError, oneLine } from '../diagnoses/diagnosis.ts';
import { childAbort } from '../system/poll.ts';
import { type Run, runAttempt } from './attempt.ts';
import { now } from './record.ts';
import type { Plan, Step, Work } from './step.ts';

/** Resolves once every step is done. Rejects with the failed step's DiagnosedError, or because it was aborted. */
export async function runPlan<W extends Work>(plan: Plan<W>, run: Run<W>): Promise<void> {
  if (Array.isArray(plan)) for (const part of plan) await runPlan(part, run);
  else if ('sideBySide' in plan) await runSideBySide(plan.sideBySide, run);
  else await runStep(plan, run);
}

async function runSideBySide<W extends Work>(plans: Plan<W>[], run: Run<W>): Promise<void> {
  const group = childAbort(run.signal);
  await Promise.all(plans.map((plan) => runPlan(plan, { ...run, signal: group.signal }).catch(group.abort)));
  group.signal.throwIfAborted();
  group.abort();
}

async function runStep<W extends Work>(step: Step<W>, run: Run<W>): Promise<void> {
  const { journal, readers, signal } = run;
  const { name } = step;
  const log = run.log.child({ step: name });
  const { timeout, attempts } = (step.budget ?? run.budget)(readers);
  const idle = { waitingFor: undefined, blockedBy: undefined, deadline: undefined, diagnosis: undefined };
  signal.throwIfAborted();
  log.debug('started');
  journal.updateStep(name, { state: 'running', startedAt: now(), maxAttempts: attempts });
  try {
    const { note, warnings } = await pRetry((number) => runAttempt(step, run, number, timeout), {
      retries: attempts - 1,
      minTimeout: 1000,
      maxTimeout: 8000,
      signal,
      shouldRetry: ({ error }) => !(error instanceof FatalError),
      onFailedAttempt({ error, attemptNumber }) {
        if (signal.aborted || !(error instanceof DiagnosedError)) return;
        const { diagnosis } = error;
        log.warn(`attempt ${attemptNumber} of ${attempts} failed: ${oneLine(diagnosis)}`);
        const record = { diagnosis, lastError: diagnosis.seen, waitingFor: 'the next attempt', deadline: undefined };
        journal.updateStep(name, { state: 'running', ...record });
      },
    });
    for (const warning of warnings ?? []) log.warn(`${oneLine(warning)} ${warning.cure}`);
    log.info(note ? `done: ${note}` : 'done');
    journal.updateStep(name, { ...idle, state: 'done', finishedAt: now(), note, warnings });
  } catch (error) {
    if (signal.aborted || !(error instanceof DiagnosedError)) journal.updateStep(name, { ...idle, state: 'pending' });
    else journal.updateStep(name, { ...idle, state: 'failed', finishedAt: now(), diagnosis: error.diagnosis });
    throw error;
  }
}
