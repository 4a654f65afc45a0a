import { setTimeout as sleep } from 'node:timers/promises';
import { findCauses } from '../checks/on-machine.ts';
import { type Diagnosis, oneLine } from '../diagnoses/diagnosis.ts';
import { leadingStep } from '../engine/record.ts';
import type { UserData } from '../input/user-data/user-data.ts';
import { profileOf } from '../node/profile.ts';
import type { State } from '../node/state.ts';
import type { NodeRun } from '../node/step.ts';
import { errorMessage } from '../system/errors.ts';
import { silentLog } from '../system/log.ts';
import { childAbort } from '../system/poll.ts';

const lookEvery = 1000;
/** No step of a healthy join stands still for this long, so such a join runs no extra check. */
const firstAfter = 12_000;
const againAfter = 30_000;

/** Runs `work`. While that makes no progress, `doctor`'s checks run beside it, and `status` shows what else they find. */
export async function withBackgroundChecks<T>(
  run: NodeRun,
  userData: UserData | undefined,
  work: () => Promise<T>,
): Promise<T> {
  const watch = childAbort(run.signal);
  run.journal.update({ findings: undefined });
  checkWhileStuck({ ...run, signal: watch.signal }, userData).catch((error: unknown) => {
    if (!watch.signal.aborted) run.log.warn(`The checks beside the run have stopped: ${errorMessage(error)}`);
  });
  try {
    return await work();
  } finally {
    watch.abort();
  }
}

function except(diagnoses: Diagnosis[], known: (Diagnosis | undefined)[]): Diagnosis[] {
  return diagnoses.filter(({ id }) => !known.some((other) => other?.id === id));
}

/** A text that changes whenever a step ends or another one leads. */
function positionOf(state: State): string {
  const done = state.steps.filter((step) => step.state === 'done').length;
  return `${done} ${leadingStep(state)?.name}`;
}

async function checkWhileStuck(
  { journal, readers, signal, log }: NodeRun,
  userData: UserData | undefined,
): Promise<void> {
  let position = '';
  let dueAt = 0;
  while (!journal.state.succeededAt) {
    if (positionOf(journal.state) !== position) {
      position = positionOf(journal.state);
      dueAt = performance.now() + firstAfter;
      journal.update({ findings: undefined });
    } else if (performance.now() >= dueAt) {
      const causes = await findCauses({ ...readers, profile: profileOf(readers, userData), signal, log: silentLog });
      signal.throwIfAborted();
      if (positionOf(journal.state) !== position) continue;
      const { diagnosis, warnings, findings: earlier = [] } = journal.state;
      const findings = except(causes, [diagnosis, ...warnings]);
      for (const news of except(findings, earlier)) log.warn(`also found: ${oneLine(news)}`);
      journal.update({ findings });
      dueAt = performance.now() + againAfter;
    }
    await sleep(lookEvery, undefined, { signal });
  }
}
