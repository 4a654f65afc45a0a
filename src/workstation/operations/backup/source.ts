import type { Duplex } from 'node:stream';
import { DiagnosedError, diagnose } from '../../../diagnoses/diagnosis.ts';
import { type Gateway, listMembers, memberStatus } from '../../../etcd/client/gateway.ts';
import type { MemberList, MemberStatus } from '../../../etcd/client/members.ts';
import { bareHost } from '../../../system/network/addresses.ts';
import { connectTimeout, type Tls } from '../../../system/network/http.ts';
import { childAbort } from '../../../system/poll.ts';
import { diagnosisOf } from '../../reach/cluster.ts';
import { openTunnel } from '../../reach/etcd/tunnel.ts';
import { type EtcdMachine, hasEtcd } from '../site/machine.ts';
import { withGateway } from '../site/members.ts';
import { nameOf, type Site } from '../site/site.ts';
import { connectToMember, type SnapshotPart, streamSnapshot } from './snapshot.ts';

/** A member that can give a snapshot. If its list is linearizable, it has applied all that the cluster had written. */
export type Source = { machine: EtcdMachine; tls: Tls; status: MemberStatus; list: MemberList };

/** The members to take a snapshot from, the best first. Throws `no-survivor` if none serves. */
export async function findSources({ machines, absent }: Site, signal: AbortSignal): Promise<[Source, ...Source[]]> {
  const reasons = absent.map((one) => `${nameOf(one)} was not reached. ${one.problem.seen}`);
  const examined = machines.filter(hasEtcd).map((machine) =>
    withGateway(machine, signal, (gateway) => examine(machine, gateway)).catch((error: unknown) => {
      reasons.push(`The member on ${machine.host.name} cannot give a snapshot: ${diagnosisOf(error).seen}`);
      return [];
    }),
  );
  const [best, ...others] = ranked((await Promise.all(examined)).flat());
  signal.throwIfAborted();
  if (best) return [best, ...others];
  const cure = 'Check that SSH reaches the machines of etcd. If its quorum is lost, use `bootstrapctl etcd recover`.';
  throw new DiagnosedError(diagnose('no-survivor', reasons.join('\n') || 'No machine runs etcd.', { cure }));
}

async function examine(machine: EtcdMachine, gateway: Gateway): Promise<Source> {
  const status = await memberStatus(gateway);
  if (status.isLearner) throw new Error('It is a learner.');
  const ownAlarm = new RegExp(`memberID:${BigInt(`0x${status.memberId}`)}\\s+alarm:CORRUPT`);
  if (status.errors.some((error) => ownAlarm.test(error))) throw new Error('etcd has found its data to be corrupt.');
  const list = await listMembers(gateway, status.hasLeader).catch(() => listMembers(gateway, false));
  return { machine, tls: gateway.tls, status, list };
}

/** Among current members the leader comes last, since it has the most to do. Without any, the newest data counts. */
export function ranked<Some extends Pick<Source, 'status' | 'list'>>(sources: Some[]): Some[] {
  const current = sources.filter(({ list }) => list.linearizable);
  if (current.length > 0) return current.sort((a, b) => Number(a.status.isLeader) - Number(b.status.isLeader));
  return sources.toSorted((a, b) => b.status.appliedIndex - a.status.appliedIndex);
}

export type Way = 'direct' | 'ssh';

const relayTimeout = 30_000;

/** A direct connection spares both ends SSH's encryption. Either way, TLS runs from this process to etcd. */
export async function* snapshotOf(
  { machine: { host, etcd }, tls }: Source,
  way: Way,
  parent: AbortSignal,
): AsyncGenerator<SnapshotPart> {
  const { signal, abort } = childAbort(parent);
  const throughMachine = (): Duplex => {
    const member = { host: bareHost(etcd.clientUrl), port: new URL(etcd.clientUrl).port };
    return openTunnel(host.run, member, { signal, timeout: relayTimeout, unreached: abort, fail: abort }).carrier;
  };
  try {
    const route = way === 'ssh' ? { carrier: throughMachine(), timeout: relayTimeout } : { timeout: connectTimeout };
    yield* streamSnapshot(await connectToMember(etcd.clientUrl, { tls, signal, ...route }), signal);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    abort();
  }
}
