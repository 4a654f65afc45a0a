import type { EtcdHealth, JudgedMember, Standing } from './judge.ts';

export type MemberRow = {
  id: string;
  name: string;
  peerUrl: string;
  role: 'leader' | 'voter' | 'learner';
  /** Whether it answered us. */
  health: 'answers' | 'slow' | 'silent' | 'unstarted';
  standing: Standing;
  lag?: number;
};

export function memberRows({ members }: EtcdHealth): MemberRow[] {
  return members.map((member) => {
    const { id, name, peerUrls, isLearner, status, standing, lag } = member;
    const voterRole = status?.isLeader ? 'leader' : 'voter';
    const role = isLearner ? 'learner' : voterRole;
    return { id, name, peerUrl: peerUrls.join(), role, health: answerOf(member), standing, lag };
  });
}

function answerOf({ name, status, standing }: JudgedMember): MemberRow['health'] {
  if (status) return 'answers';
  if (standing === 'slow') return 'slow';
  return name ? 'silent' : 'unstarted';
}
