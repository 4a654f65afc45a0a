import { setTimeout as sleep } from 'node:timers/promises';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { clientUrlOf, type Member } from '../../etcd/client/members.ts';
import { type Surveyor, takeSurvey } from '../../etcd/client/survey.ts';
import { type EtcdHealth, judgeEtcd, type MachineState } from '../../etcd/health/judge.ts';
import { bareHost } from '../../system/network/addresses.ts';
import { abortAfter, childAbort } from '../../system/poll.ts';
import type { Cluster } from './cluster.ts';
import type { CapiMachine } from './cluster-api.ts';
import { type Etcdctl, EtcdctlError, isAuthRefusal, listMembers, memberStatus, silenceIn } from './etcdctl.ts';
import {
  belongsTo,
  type ClusterNode,
  conditionOf,
  isReady,
  listNodes,
  listStaticPods,
  podFlag,
  podsOf,
  type StaticPod,
} from './objects.ts';
import { getFromPod } from './proxy.ts';

export type StackedEtcd = { kind: 'stacked'; health: EtcdHealth; etcdctl: Etcdctl };
export type ClusterEtcd = StackedEtcd | { kind: 'external' };

const defaultQuota = 2 * 1024 ** 3;
const headStart = 600;

/** What a workstation can see of etcd. Throws if that is nothing. */
export async function readClusterEtcd(cluster: Cluster, machines: CapiMachine[] = []): Promise<ClusterEtcd> {
  const staticPods = await listStaticPods(cluster);
  const pods = podsOf(staticPods, 'etcd');
  if (pods.length === 0) {
    if (externalEndpoints(staticPods).length > 0) return { kind: 'external' };
    const seen = 'kube-system has no etcd pod, and no API server pod that names an external etcd.';
    throw new DiagnosedError(diagnose('etcd-not-found', seen));
  }

  const [{ list, etcdctl, askedAt }, nodes] = await Promise.all([firstList(cluster, pods), listNodes(cluster)]);
  const podOf = ({ name }: Member) => pods.find((pod) => podFlag(pod, 'name') === name);
  const surveyor: Surveyor = {
    status: (member) => statusOf(etcdctl, member, podOf(member)),
    metrics: (member) => metricsOf(cluster, podOf(member)),
  };
  const survey = await takeSurvey(list, surveyor, askedAt);
  const states = machineStates(list.members, nodes, machines);
  const health = judgeEtcd({ ...survey, installer: 'kubeadm', machines: states }, performance.now());
  return { kind: 'stacked', etcdctl, health };
}

export function machineStates(members: Member[], nodes: ClusterNode[], machines: CapiMachine[]) {
  const states = new Map<string, MachineState>();
  const controlPlanes = machines.filter(({ metadata }) => 'cluster.x-k8s.io/control-plane' in metadata.labels);
  const machineNodes = controlPlanes.map(({ status }) => status.nodeRef?.name);
  // A Machine that has no Node yet could be any member's.
  const areAllMatched = machineNodes.length > 0 && machineNodes.every(Boolean);
  for (const member of members) {
    const node = nodes.find((candidate) => belongsTo(member, candidate));
    const kubeletReports = node && ['True', 'False'].includes(conditionOf(node, 'Ready')?.status ?? '');
    if (kubeletReports) states.set(member.id, 'up');
    if (!node && member.name && areAllMatched && !machineNodes.includes(member.name)) states.set(member.id, 'gone');
  }
  return states;
}

export function externalEndpoints(staticPods: StaticPod[]): string[] {
  const lists = podsOf(staticPods, 'kube-apiserver').map((pod) => podFlag(pod, 'etcd-servers') ?? '');
  const urls = lists.flatMap((text) => text.split(',')).filter((url) => URL.canParse(url));
  const remote = urls.filter((url) => !['127.0.0.1', '::1', 'localhost'].includes(bareHost(url)));
  return [...new Set(remote)];
}

/** Asks the pods in turn, without waiting for an answer: a pod on a machine that has just died still looks ready. */
async function firstList(cluster: Cluster, pods: StaticPod[]) {
  const race = childAbort(cluster.signal);
  const readyFirst = pods.toSorted((a, b) => Number(isReady(b)) - Number(isReady(a)));
  const attempts = readyFirst.map(async (pod, position) => {
    await sleep(position * headStart, undefined, { signal: race.signal });
    const askedAt = performance.now();
    const list = await listMembers({ cluster, pod, signal: race.signal });
    return { list, askedAt, etcdctl: { cluster, pod, signal: cluster.signal } };
  });
  try {
    return await Promise.any(attempts);
  } catch (error) {
    const [cause]: unknown[] = (error as AggregateError).errors;
    if (!(cause instanceof EtcdctlError)) throw cause;
    const seen = `No etcd pod gave a list of the members. ${cause.message}`;
    const id = isAuthRefusal(cause) ? 'etcd-auth-enabled' : 'etcd-unreachable';
    throw new DiagnosedError(diagnose(id, seen), { cause });
  } finally {
    race.abort();
  }
}

async function statusOf(etcdctl: Etcdctl, member: Member, pod?: StaticPod): ReturnType<Surveyor['status']> {
  const configured = pod && (Number(podFlag(pod, 'quota-backend-bytes')) || defaultQuota);
  return memberStatus(etcdctl, clientUrlOf(member)).then(
    (status) => ({ ...status, dbSizeQuota: status.dbSizeQuota || configured }),
    silenceIn,
  );
}

/** etcdctl cannot read metrics, and etcd's image has no other client. kubeadm has etcd serve them on the loopback. */
async function metricsOf({ kubectl, signal, timeout }: Cluster, pod?: StaticPod): Promise<string> {
  const listeners = (pod && podFlag(pod, 'listen-metrics-urls')?.split(',')) ?? [];
  const base = listeners.find((url) => url.startsWith('http://') && URL.canParse(url));
  if (!pod || !base) return '';
  const limit = abortAfter(timeout / 3, signal);
  return getFromPod(kubectl, pod.metadata.name, new URL('/metrics', base), limit.signal)
    .catch(() => '')
    .finally(limit.abort);
}
