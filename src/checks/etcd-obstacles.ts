import { hostView } from '../bottlerocket/paths.ts';
import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import type { Decision } from '../etcd/decide.ts';
import { describeMember, type MemberList, type MemberStatus, quorumOf, votersOf } from '../etcd/members.ts';
import { statusOfEach } from '../etcd/survey.ts';
import { peerPathProblem } from './address.ts';
import type { EtcdView } from './etcd-observe.ts';
import { type EtcdSite, removeCommand } from './etcd-site.ts';
import type { Machine } from './machine.ts';

type Statuses = Map<string, MemberStatus>;

export function deadVoter(kind: EtcdSite['kind'], list: MemberList, statuses: Statuses): Diagnosis | undefined {
  const voters = votersOf(list);
  const silent = voters.filter(({ id }) => !statuses.has(id));
  const [first] = silent;
  if (!first) return undefined;
  const [answering, quorum] = [voters.length - silent.length, quorumOf(voters.length)];
  const seen =
    `No answer from voter ${silent.map(describeMember).join(' and ')}. ${answering} of ${voters.length} voters answer ` +
    `and quorum is ${quorum}: the margin is ${answering - quorum}.`;
  const silentIds = silent.map(({ id }) => id);
  // Without quorum no member can be removed.
  return diagnose(
    'dead-voter',
    seen,
    list.linearizable ? { command: removeCommand(kind, list, first.id, silentIds) } : {},
  );
}

export function foreignLearner(kind: EtcdSite['kind'], list: MemberList, statuses: Statuses): Diagnosis | undefined {
  const learner = list.members.find(({ isLearner }) => isLearner);
  if (!learner) return undefined;
  const state = statuses.has(learner.id)
    ? 'It is running, so its machine may still be joining.'
    : 'It does not answer.';
  const seen = `Learner ${describeMember(learner)} is in the way: etcd allows only one. ${state}`;
  return diagnose('foreign-learner', seen, { command: removeCommand(kind, list, learner.id) });
}

/** What stands in the way of adding our learner. */
export async function obstacle({ signal }: Machine, site: EtcdSite, list: MemberList): Promise<Diagnosis | undefined> {
  const peerUrls = votersOf(list).flatMap((voter) => voter.peerUrls);
  const [statuses, path] = await Promise.all([
    statusOfEach(list.members, { tls: site.tls, signal }),
    peerPathProblem(site.address, peerUrls),
  ]);
  return deadVoter(site.kind, list, statuses) ?? foreignLearner(site.kind, list, statuses) ?? path;
}

export async function explainStop(
  machine: Machine,
  view: EtcdView,
  stop: Decision & { next: 'stop' },
): Promise<Diagnosis> {
  const { site, list, data } = view;
  if ('member' in stop) {
    const member = describeMember(stop.member);
    const seen =
      stop.because === 'reused-address'
        ? `Member ${member} has started before and holds our peer URL, but this machine does not have its data.`
        : `The data here belongs to member ${member}, but our peer URL is now ${site.peerUrl}.`;
    return diagnose(stop.because, seen, { command: list && removeCommand(site.kind, list, stop.member.id) });
  }
  if (stop.because === 'foreign-etcd-data') {
    const whose =
      typeof data === 'object' ? `belongs to cluster ${data.clusterId}, not ${list?.clusterId}` : 'cannot be read';
    return diagnose(stop.because, `The write-ahead log in ${hostView(site.dataDir)} ${whose}.`);
  }
  return explainSilence(machine, view);
}

/** Why there is no linearizable member list. */
export async function explainSilence({ signal }: Machine, { site, list, asked }: EtcdView): Promise<Diagnosis> {
  if (!list) return diagnose('etcd-unreachable', `No answer from ${asked.join(', ')}, and no other member is known.`);
  const dead = deadVoter(site.kind, list, await statusOfEach(list.members, { tls: site.tls, signal }));
  return dead ?? diagnose('etcd-no-quorum', 'Every voter answers, but none gives a linearizable member list.');
}
