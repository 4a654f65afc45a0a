import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { describeMember } from '../../etcd/client/members.ts';
import { nearQuota, troubleIn } from '../../etcd/health/alarms.ts';
import type { EtcdHealth, JudgedMember } from '../../etcd/health/judge.ts';
import { ailingVoters, isUnproven, learnerProblem, noList, voterProblem } from '../../etcd/health/problems.ts';
import { type Finding, type Findings, fine, found, tooLate } from '../finding.ts';

/** The voters that have no Node, and the names of the joined control planes that have no member. */
export type EtcdAndNodes = { orphans: JudgedMember[]; memberless: string[] };

export function checkVoters(health: EtcdHealth): Finding {
  const problem = voterProblem(health);
  if (problem) {
    const isProven = ailingVoters(health).some((voter) => !isUnproven(health, voter));
    return isProven ? found(problem) : tooLate(problem.seen);
  }
  if (!health.evidence.list.linearizable) return tooLate('etcd has a leader, but gave no linearizable list in time.');
  const voters = health.members.filter(({ isLearner }) => !isLearner).length;
  return fine(`${voters} of ${voters} voters answer.`);
}

export function checkLearners(health: EtcdHealth): Finding {
  const problem = learnerProblem(health);
  return problem ? found(problem) : fine('No other machine has a learner.');
}

export function checkAlarms({ evidence }: EtcdHealth): Finding {
  if (evidence.statuses.size === 0) return tooLate('No member answered.');
  const trouble = troubleIn(evidence.installer, evidence);
  return trouble ? found(trouble) : fine('No member reports an alarm or an error.');
}

export function checkSize(health: EtcdHealth): Finding {
  if (health.evidence.statuses.size === 0) return tooLate('No member answered.');
  const { evidence, problem } = nearQuota(health.evidence);
  return problem ? found(problem) : fine(evidence);
}

export function checkUserAuth({ isEnabled }: { isEnabled: boolean }): Finding {
  return isEnabled ? found(noList({ cause: 'user-auth', asked: [] })) : fine('User authentication is off.');
}

/** Cluster API changes no control plane while its members and its Nodes differ. */
export function checkMembersAgainstNodes({ orphans, memberless }: EtcdAndNodes): Findings {
  const problems = [
    ...orphans.map(orphanProblem),
    ...memberless.map((name) => diagnose('member-missing', `Control plane ${name} has no member.`)),
  ];
  return problems.length > 0 ? problems.map(found) : fine('Each voter has a Node, and each control plane a member.');
}

function orphanProblem(voter: JudgedMember): Diagnosis {
  const details = voter.standing === 'healthy' ? {} : { cure: 'It is not healthy, so `etcd-voters` has its cure.' };
  return diagnose('orphaned-member', `Voter ${describeMember(voter)} has no Node.`, details);
}
