import { setTimeout as sleep } from 'node:timers/promises';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import type { Member, MemberList, MemberStatus } from '../../etcd/client/members.ts';
import type { Survey } from '../../etcd/client/survey.ts';
import { bareHost } from '../../system/addresses.ts';
import { childAbort } from '../../system/poll.ts';
import type { Cluster } from './access/cluster.ts';
import { type Etcdctl, EtcdctlError, isAuthRefusal, listMembers, memberStatus } from './etcdctl.ts';
import { isReady, listStaticPods, podFlag, podsOf, type StaticPod } from './objects.ts';

export type StackedEtcd = { kind: 'stacked'; survey: Survey; etcdctl: Etcdctl };
export type EtcdView = StackedEtcd | { kind: 'external' };

const defaultQuota = 2 * 1024 ** 3;
const headStart = 600;

/** What a workstation can see of etcd. Throws if that is nothing. */
export async function viewEtcd(cluster: Cluster): Promise<EtcdView> {
  const staticPods = await listStaticPods(cluster);
  const pods = podsOf(staticPods, 'etcd');
  if (pods.length === 0) {
    if (externalEndpoints(staticPods).length > 0) return { kind: 'external' };
    const seen = 'kube-system has no etcd pod, and no API server pod that names an external etcd.';
    throw new DiagnosedError(diagnose('etcd-not-found', seen));
  }

  const { list, etcdctl } = await firstList(cluster, pods);
  const statuses = await Promise.all(list.members.map((member) => statusOf(etcdctl, member, pods)));
  const answers = statuses.flatMap((status) => (status ? [[status.memberId, status] as const] : []));
  return { kind: 'stacked', etcdctl, survey: { list, statuses: new Map(answers), slow: [] } };
}

export function externalEndpoints(staticPods: StaticPod[]): string[] {
  const lists = podsOf(staticPods, 'kube-apiserver').map((pod) => podFlag(pod, 'etcd-servers') ?? '');
  const urls = lists.flatMap((text) => text.split(',')).filter((url) => URL.canParse(url));
  const remote = urls.filter((url) => !['127.0.0.1', '::1', 'localhost'].includes(bareHost(url)));
  return [...new Set(remote)];
}

/** A pod on a machine that has just died still looks ready, so each pod has only a head start over the next. */
async function firstList(cluster: Cluster, pods: StaticPod[]): Promise<{ list: MemberList; etcdctl: Etcdctl }> {
  const race = childAbort(cluster.signal);
  const readyFirst = pods.toSorted((a, b) => Number(isReady(b)) - Number(isReady(a)));
  const attempts = readyFirst.map(async (pod, position) => {
    await sleep(position * headStart, undefined, { signal: race.signal });
    const list = await listMembers({ cluster, pod, signal: race.signal });
    return { list, etcdctl: { cluster, pod, signal: cluster.signal } };
  });
  try {
    return await Promise.any(attempts);
  } catch (error) {
    const [cause]: unknown[] = (error as AggregateError).errors;
    if (!(cause instanceof EtcdctlError)) throw cause;
    const seen = `No etcd pod gave a list of the members. ${cause.message}`;
    throw new DiagnosedError(diagnose(isAuthRefusal(cause) ? 'etcd-auth-enabled' : 'etcd-unreachable', seen), {
      cause,
    });
  } finally {
    race.abort();
  }
}

/** Undefined for a member that is silent, or at whose address another etcd answers. */
async function statusOf(etcdctl: Etcdctl, member: Member, pods: StaticPod[]): Promise<MemberStatus | undefined> {
  const [endpoint] = member.clientUrls;
  if (!endpoint) return undefined;
  const status = await memberStatus(etcdctl, endpoint).catch((error: unknown) => {
    if (error instanceof EtcdctlError) return undefined;
    throw error;
  });
  if (status?.memberId !== member.id) return undefined;
  const pod = pods.find((candidate) => podFlag(candidate, 'name') === member.name);
  const configured = pod && (Number(podFlag(pod, 'quota-backend-bytes')) || defaultQuota);
  return { ...status, dbSizeQuota: status.dbSizeQuota || configured };
}
