import { hostView } from '../../bottlerocket/paths.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import type { Machine } from '../../node/machine.ts';
import { whyNotRunning } from '../../node/pods.ts';
import { describeMember } from '../client/members.ts';
import { etcdPod } from '../client/pod.ts';
import type { EtcdHealth } from '../health/judge.ts';
import { diagnoseMember, voterProblem } from '../health/problems.ts';
import { healthFromNode } from './health-from-node.ts';
import { noList } from './obstacles.ts';
import { type Impasse, ownMember } from './standing.ts';
import type { EtcdView } from './view.ts';

// Why our member is not a healthy voter. Finding out takes further requests.

export async function whyStuck(view: EtcdView, impasse: Impasse, judged?: EtcdHealth): Promise<Diagnosis> {
  const { site, list, data } = view;
  if ('member' in impasse && list) {
    const member = describeMember(impasse.member);
    const seen =
      impasse.because === 'reused-address'
        ? `Member ${member} has started before and holds our peer URL, but this machine does not have its data.`
        : `The data here belongs to member ${member}, but our peer URL is now ${site.peerUrl}.`;
    const health = judged ?? (await healthFromNode(view, list));
    const { id } = impasse.member;
    const reason = health.members.find((other) => other.id === id)?.reason ?? 'has just been removed';
    return diagnoseMember(impasse.because, `${seen} That member ${reason}.`, health, id);
  }
  if (impasse.because !== 'foreign-etcd-data') return whyNoCurrentList(view);
  const whose =
    typeof data === 'object' ? `belongs to cluster ${data.clusterId}, not ${list?.clusterId}` : 'cannot be read';
  return diagnose('foreign-etcd-data', `The write-ahead log in ${hostView(site.dataDir)} ${whose}.`);
}

async function whyNoCurrentList(view: EtcdView): Promise<Diagnosis> {
  if (!view.list) return noList(view.silence);
  const problem = voterProblem(await healthFromNode(view, view.list));
  return problem ?? diagnose('etcd-no-quorum', 'Every voter answers, but none gives a linearizable member list.');
}

/** Without a quorum, neither kubeadm nor etcdadm can write a manifest. */
export async function whyCannotStart(view: EtcdView): Promise<Diagnosis> {
  const member = ownMember(view);
  if (!member || member.isLearner) return whyNoCurrentList(view);
  const seen = `Voter ${describeMember(member)} is not running, and no manifest for it is left.`;
  return diagnose('voter-never-started', seen);
}

export async function whyVoterUnhealthy(
  machine: Machine,
  { site, local }: Pick<EtcdView, 'site' | 'local'>,
): Promise<Diagnosis> {
  const state = local ? 'answers, but serves no linearizable read' : 'does not answer';
  const seen = `Our voter at ${site.clientUrl} ${state}.`;
  const cause = await whyNotRunning(machine, etcdPod);
  if (!cause) return diagnose('voter-unhealthy', seen);
  return {
    ...cause,
    id: 'voter-unhealthy',
    seen: `${seen} ${cause.seen}`,
    cure: `Do not delete this machine yet. ${cause.cure}`,
  };
}
