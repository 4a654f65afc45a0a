import { diagnose } from '../../diagnoses/diagnosis.ts';
import { describeMember, type Member, votersOf } from '../../etcd/client/members.ts';
import type { Survey } from '../../etcd/client/survey.ts';
import { nearQuota, troubleIn } from '../../etcd/membership/alarms.ts';
import { deadVoter, foreignLearner, noList } from '../../etcd/membership/obstacles.ts';
import { type Finding, type Findings, fine, found } from '../finding.ts';

/** The voters that have no Node, and the names of the joined control planes that have no member. */
export type EtcdAndNodes = { orphans: Member[]; memberless: string[] };

export function checkVoters(survey: Survey): Finding {
  const dead = deadVoter('kubeadm', survey);
  const voters = votersOf(survey.list).length;
  return dead ? found(dead) : fine(`${voters} of ${voters} answer.`);
}

export function checkLearners(survey: Survey): Finding {
  const learner = foreignLearner('kubeadm', survey);
  return learner ? found(learner) : fine('There is none.');
}

export function checkAlarms(survey: Survey): Finding {
  if (survey.statuses.size === 0) throw new Error('No member answered.');
  const trouble = troubleIn('kubeadm', survey);
  return trouble ? found(trouble) : fine('No member reports an alarm or an error.');
}

export async function checkSize(survey: Survey): Promise<Finding> {
  if (survey.statuses.size === 0) throw new Error('No member answered.');
  const { evidence, problem } = await nearQuota(survey);
  return problem ? found(problem) : fine(evidence);
}

export function checkUserAuth({ isEnabled }: { isEnabled: boolean }): Finding {
  return isEnabled ? found(noList({ cause: 'user-auth', asked: [] })) : fine('User authentication is off.');
}

/** Cluster API changes no control plane while its members and its Nodes differ. */
export function checkMembersAgainstNodes({ orphans, memberless }: EtcdAndNodes): Findings {
  const problems = [
    ...orphans.map((member) => diagnose('orphaned-member', `Voter ${describeMember(member)} has no Node.`)),
    ...memberless.map((name) => diagnose('member-missing', `Control plane ${name} has no member.`)),
  ];
  return problems.length > 0 ? problems.map(found) : fine('Each voter has a Node, and each control plane a member.');
}
