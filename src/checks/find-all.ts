import { setMaxListeners } from 'node:events';
import type { Machine } from '../node/machine.ts';
import { formatDuration } from '../system/duration.ts';
import { childAbort, startDeadline, unlessAborted } from '../system/poll.ts';
import { type Check, type Finding, runCheck, tooLate } from './finding.ts';

export type NamedCheck = { name: string; check: Check<Machine> };
export type NamedFinding = Finding & { name: string };

/** Runs the checks side by side, each for at most `timeout`. */
export async function findAll(checks: NamedCheck[], machine: Machine, timeout: number): Promise<NamedFinding[]> {
  const limit = childAbort(machine.signal);
  const { signal } = limit;
  // Every check shares the signal, and Node would warn of that among the results.
  setMaxListeners(0, signal);
  const cancelDeadline = startDeadline(timeout, () => limit.abort());
  const late = tooLate(`It had no answer within ${formatDuration(timeout)}.`);
  const began = performance.now();
  const findings = await Promise.all(
    checks.map(async ({ name, check }) => {
      const finding = await unlessAborted(runCheck(check, { ...machine, signal }), signal).catch(() => late);
      machine.log.debug({ took: Math.round(performance.now() - began) }, `checked ${name}: ${finding.result}`);
      return { ...finding, name };
    }),
  );
  cancelDeadline();
  limit.abort();
  return findings;
}
