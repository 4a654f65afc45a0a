import type { Member } from '../etcd/client/members.ts';
import type { Survey } from '../etcd/client/survey.ts';

export type MemberRow = {
  id: string;
  name: string;
  peerUrl: string;
  role: 'leader' | 'voter' | 'learner';
  health: 'answers' | 'slow' | 'silent' | 'unstarted';
  /** Log entries behind the member that is furthest on. */
  lag?: number;
};

export function memberRows(survey: Survey): MemberRow[] {
  const { list, statuses } = survey;
  const furthest = Math.max(...[...statuses.values()].map(({ raftIndex }) => raftIndex));
  return list.members.map((member) => {
    const { id, name, peerUrls, isLearner } = member;
    const status = statuses.get(id);
    const voterRole = status?.isLeader ? 'leader' : 'voter';
    return {
      id,
      name,
      peerUrl: peerUrls.join(),
      role: isLearner ? 'learner' : voterRole,
      health: healthOf(member, survey),
      lag: status && furthest - status.appliedIndex,
    };
  });
}

function healthOf({ id, name }: Member, { statuses, slow }: Survey): MemberRow['health'] {
  if (statuses.has(id)) return 'answers';
  if (slow.includes(id)) return 'slow';
  return name ? 'silent' : 'unstarted';
}
