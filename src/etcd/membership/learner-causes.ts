import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import type { Machine } from '../../node/machine.ts';
import { whyNotRunning } from '../../node/pods.ts';
import { formatDuration } from '../../system/duration.ts';
import { isRunning } from '../../system/processes.ts';
import { megabytes } from '../../system/size.ts';
import { receivedBytes } from '../client/data-directory.ts';
import { memberStatus } from '../client/gateway.ts';
import type { Member } from '../client/members.ts';
import { etcdPod } from '../client/pod.ts';
import { slowSyncsInLog } from './fitness.ts';
import { closedPeerPort, peerSourceProblem, unreachableQuorum } from './peer-path.ts';
import type { EtcdView } from './view.ts';

/** A learner that copies a large database may stand still for a few seconds. */
const longestPause = 15_000;

/** `sinceGain` is how long ago the learner last gained on the voters, if earlier looks can tell. */
export async function whyStillLearner(
  machine: Machine,
  view: EtcdView,
  member: Member,
  sinceGain = 0,
): Promise<Diagnosis> {
  const ours = `Our learner ${member.id}`;
  const unreachable = await unreachableQuorum(view);
  if (unreachable)
    return diagnose('learner-unreachable', `${ours} cannot reach the voters at ${unreachable.join(', ')}.`);
  // A learner that needs a snapshot gets it through its own port, and answers nobody until then.
  const closed = await closedPeerPort(machine.files, view.site);
  if (closed?.id === 'peer-port-closed') return closed;
  const slowDisk = !view.local && (await slowSyncsInLog(machine));
  if (slowDisk) return slowDisk;
  const progress = await describeCatchUp(machine, view, member);
  if (progress && sinceGain > longestPause) {
    const seen = `${ours} has not gained on the voters for ${formatDuration(sinceGain)}: ${progress}.`;
    return diagnose('learner-falling-behind', seen);
  }
  if (progress) return diagnose('learner-catching-up', `${ours} is catching up: ${progress}.`);

  const state = member.name
    ? `${ours} has started, but ${view.site.clientUrl} does not answer.`
    : `${ours} has not started.`;
  const cause = (await peerSourceProblem(view)) ?? (await whyNotRunning(machine, etcdPod));
  if (cause) return { ...cause, seen: `${state} ${cause.seen}` };
  const errors = await machine.kubelet.errors(machine, `${etcdPod}-`);
  return diagnose(member.name ? 'learner-unreachable' : 'learner-unstarted', [state, ...errors].join('\n'));
}

/** Undefined unless the learner is running and taking in the cluster's data. */
async function describeCatchUp({ files }: Machine, view: EtcdView, member: Member): Promise<string | undefined> {
  const { site, local, data, gateway } = view;
  const voter = gateway && (await memberStatus(gateway).catch(() => undefined));
  if (data === 'none' || !voter) return undefined;
  if (local) return `it has applied ${local.appliedIndex} of ${voter.raftIndex} log entries`;
  // A learner gets its name when the voters first hear from it, but answers only once it has their data.
  const received = receivedBytes(files, site.dataDir);
  const isReceiving = isRunning(files, 'etcd', site.peerUrl) && (!member.name || received < voter.dbSize);
  // etcd's file is larger than the database in it.
  const held = Math.min(received, voter.dbSize);
  return isReceiving ? `it holds ${megabytes(held)} of about ${megabytes(voter.dbSize)}` : undefined;
}
