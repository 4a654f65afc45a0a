import { setMaxListeners } from 'node:events';
import { clusterApi } from '../node/credentials/api.ts';
import type { Machine } from '../node/machine.ts';
import { childAbort, startDeadline, unlessAborted } from '../system/poll.ts';
import { formatDuration } from '../system/units.ts';
import type { Entry, Sources } from './evidence.ts';
import { skipped, tooLate } from './finding.ts';
import { type EtcdLook, lookAtEtcd } from './node/etcd.ts';
import { type NamedFinding, runChecks } from './runner.ts';

/** The evidence that the run and `doctor` can supply. */
export function sourcesOn(machine: Machine): Sources {
  let etcdLook: Promise<EtcdLook> | undefined;
  const lookOnce = (): Promise<EtcdLook> => {
    etcdLook ??= lookAtEtcd(machine);
    return etcdLook;
  };
  return {
    machine: (check) => check(machine),
    etcdFromNode: async (check) => check({ ...machine, etcdLook: await lookOnce() }),
    async etcd(check) {
      const { health } = await lookOnce();
      return health ? check(health) : skipped('See etcd.');
    },
    async api(check) {
      const api = await clusterApi(machine);
      return api ? check({ api }) : skipped('No cluster endpoint and credentials are known here.');
    },
  };
}

/** Runs the checks that a machine can supply, each for at most `timeout`. */
export async function checkMachine(entries: Entry[], machine: Machine, timeout: number): Promise<NamedFinding[]> {
  const limit = childAbort(machine.signal);
  const { signal } = limit;
  // Every check shares the signal, and Node would warn of that among the results.
  setMaxListeners(0, signal);
  const cancelDeadline = startDeadline(timeout, () => limit.abort());
  const late = tooLate(`It had no answer within ${formatDuration(timeout)}.`);
  const began = performance.now();
  const all = await runChecks(entries, sourcesOn({ ...machine, signal }), async (work, name) => {
    const findings = await unlessAborted(work, signal).catch(() => late);
    const took = Math.round(performance.now() - began);
    for (const { result } of [findings].flat()) machine.log.debug({ took }, `checked ${name}: ${result}`);
    return findings;
  });
  cancelDeadline();
  limit.abort();
  return all;
}
