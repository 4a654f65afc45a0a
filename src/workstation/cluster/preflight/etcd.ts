import { fine, found, skipped } from '../../../checks/finding.ts';
import { diagnose } from '../../../diagnoses/diagnosis.ts';
import { describeMember, votersOf } from '../../../etcd/client/members.ts';
import { nearQuota, troubleIn } from '../../../etcd/membership/alarms.ts';
import { deadVoter, foreignLearner, noList } from '../../../etcd/membership/obstacles.ts';
import type { StackedEtcd } from '../etcd-view.ts';
import { hasUserAuth } from '../etcdctl.ts';
import { belongsTo, isControlPlane, memberOf, wasMarkedByKubeadm } from '../nodes/standing.ts';
import type { PreflightCheck, Subject } from './subject.ts';

function ofStackedEtcd(judge: (etcd: StackedEtcd, subject: Subject) => ReturnType<PreflightCheck>): PreflightCheck {
  return async (subject) => {
    const etcd = await subject.etcd;
    return etcd.kind === 'stacked' ? judge(etcd, subject) : skipped('Not seen: etcd is external.');
  };
}

export const checkVoters = ofStackedEtcd(async ({ survey }) => {
  const dead = deadVoter('kubeadm', survey);
  const voters = votersOf(survey.list).length;
  return dead ? found(dead) : fine(`${voters} of ${voters} answer.`);
});

export const checkLearners = ofStackedEtcd(async ({ survey }) => {
  const learner = foreignLearner('kubeadm', survey);
  return learner ? found(learner) : fine('There is none.');
});

export const checkAlarms = ofStackedEtcd(async ({ survey }) => {
  if (survey.statuses.size === 0) throw new Error('No member answered.');
  const trouble = troubleIn('kubeadm', survey);
  return trouble ? found(trouble) : fine('No member reports an alarm or an error.');
});

export const checkSize = ofStackedEtcd(async ({ survey }) => {
  if (survey.statuses.size === 0) throw new Error('No member answered.');
  const { evidence, problem } = await nearQuota(survey);
  return problem ? found(problem) : fine(evidence);
});

export const checkUserAuth = ofStackedEtcd(async ({ etcdctl }) => {
  const isOn = await hasUserAuth(etcdctl);
  return isOn ? found(noList({ cause: 'user-auth', asked: [] })) : fine('User authentication is off.');
});

/** Cluster API changes no control plane while its members and its Nodes differ. */
export const checkMembersAgainstNodes = ofStackedEtcd(async ({ survey }, { look }) => {
  const { sight } = await look;
  // Learners have a check of their own, and so have control planes that are still joining.
  const orphans = votersOf(survey.list).filter((member) => !sight.nodes.some((node) => belongsTo(member, node)));
  const joined = sight.nodes.filter((node) => isControlPlane(node, sight) && wasMarkedByKubeadm(node));
  const memberless = joined.filter((node) => !memberOf(node, sight));
  const problems = [
    ...orphans.map((member) => diagnose('orphaned-member', `Voter ${describeMember(member)} has no Node.`)),
    ...memberless.map(({ metadata }) => diagnose('member-missing', `Control plane ${metadata.name} has no member.`)),
  ];
  return problems.length > 0 ? problems.map(found) : fine('Each voter has a Node, and each control plane a member.');
});
