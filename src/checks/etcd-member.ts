import { kubeletErrors } from '../bottlerocket/kubelet.ts';
import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { receivedBytes } from '../etcd/data-directory.ts';
import { memberStatus } from '../etcd/gateway.ts';
import { type Member, quorumOf, votersOf } from '../etcd/members.ts';
import { etcdPod } from '../etcd/pod.ts';
import { connectTimeout } from '../system/http.ts';
import { tryConnect } from '../system/network.ts';
import { isRunning } from '../system/processes.ts';
import { peerSourceProblem } from './address.ts';
import type { EtcdView } from './etcd-observe.ts';
import type { Machine } from './machine.ts';
import { crashLoop } from './static-pods.ts';

function voterPeerUrls({ list }: EtcdView): string[] {
  return list ? votersOf(list).flatMap(({ peerUrls }) => peerUrls) : [];
}

/** The voters that cannot be reached, if they are so many that a promoted member would be cut off. */
export async function cutOffFrom(view: EtcdView): Promise<string[] | undefined> {
  const urls = voterPeerUrls(view);
  const sources = await Promise.all(urls.map((url) => tryConnect(url, connectTimeout)));
  const silent = urls.filter((_, index) => !sources[index]);
  return urls.length - silent.length < quorumOf(urls.length) ? silent : undefined;
}

/** Rises as long as the learner is taking in a snapshot or applying the log. */
export function learnerProgress({ site, local }: EtcdView): number {
  return receivedBytes(site.dataDir) + (local?.appliedIndex ?? 0);
}

/** Why our learner is not a voter yet. */
export async function explainLearner(machine: Machine, view: EtcdView, member: Member): Promise<Diagnosis> {
  const { site, local, data, gateway } = view;
  const ours = `Our learner ${member.id}`;
  const cutOff = await cutOffFrom(view);
  if (cutOff) return diagnose('learner-unreachable', `${ours} cannot reach the voters at ${cutOff.join(', ')}.`);
  const voter = gateway && (await memberStatus(gateway));
  if (data !== 'none' && voter && (local || isRunning('etcd', site.peerUrl))) {
    const megabytes = (bytes: number) => (bytes / 1e6).toFixed(0);
    const progress = local
      ? `it has applied ${local.appliedIndex} of ${voter.raftIndex} log entries`
      : `it holds ${megabytes(receivedBytes(site.dataDir))} of about ${megabytes(voter.dbSize)} MB`;
    // It is named as soon as the voters have heard from it, but answers only once it has their data.
    if (local || !member.name || receivedBytes(site.dataDir) < voter.dbSize)
      return diagnose('learner-catching-up', `${ours} is catching up: ${progress}.`);
  }
  const [peerUrl] = voterPeerUrls(view);
  const cause = (peerUrl && (await peerSourceProblem(site.address, peerUrl))) || (await crashLoop(machine, etcdPod));
  const state = member.name
    ? `${ours} has started, but ${site.clientUrl} does not answer.`
    : `${ours} has not started.`;
  if (cause) return { ...cause, seen: `${state} ${cause.seen}` };
  const errors = await kubeletErrors(machine, `${etcdPod}-`);
  return diagnose(member.name ? 'learner-unreachable' : 'learner-unstarted', [state, ...errors].join('\n'));
}

export async function explainVoter(
  machine: Machine,
  { site, local }: Pick<EtcdView, 'site' | 'local'>,
): Promise<Diagnosis> {
  const state = local ? 'answers, but serves no linearizable read' : 'does not answer';
  const crash = await crashLoop(machine, etcdPod);
  return diagnose('voter-unhealthy', `Our voter at ${site.clientUrl} ${state}.${crash ? ` ${crash.seen}` : ''}`);
}
