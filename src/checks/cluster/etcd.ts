import { diagnose } from '../../diagnoses/diagnosis.ts';
import type { EtcdAccess } from '../../etcd/client/gateway.ts';
import { findMembers, type Survey, surveyMembers } from '../../etcd/client/survey.ts';
import { nearQuota, troubleIn } from '../../etcd/membership/alarms.ts';
import { deadVoter, foreignLearner, noList, silentVoters } from '../../etcd/membership/obstacles.ts';
import type { Installer } from '../../etcd/membership/site.ts';
import type { NoList } from '../../etcd/membership/view.ts';
import { type Finding, fine, found, tooLate } from '../finding.ts';

export type EtcdCluster = { installer: Installer; access: EtcdAccess; endpoints: string[] };

export async function checkEtcdCluster({ etcd }: { etcd: EtcdCluster }): Promise<Finding> {
  const listing = await findMembers(etcd.endpoints, etcd.access);
  if (!listing.list) return judgeSilence({ cause: listing.silence, asked: etcd.endpoints });
  const survey = await surveyMembers(listing.list, etcd.access);
  const members = judgeMembers(etcd.installer, survey);
  return { ...(members.result === 'fine' ? await judgeSize(survey, etcd.access, members) : members), survey };
}

/** Adds the database's size to a finding that is `otherwise` fine. */
export async function judgeSize(survey: Survey, access: EtcdAccess, otherwise: Finding): Promise<Finding> {
  const { evidence, problem } = await nearQuota(survey, access);
  return problem ? found(problem) : fine(`${otherwise.evidence} ${evidence}`);
}

export function judgeSilence(silence: NoList): Finding {
  const problem = noList(silence);
  return silence.cause === 'slow'
    ? tooLate('etcd took the connection, but gave no answer in time.', problem)
    : found(problem);
}

export function judgeMembers(installer: Installer, survey: Survey): Finding {
  const { list, statuses, slow } = survey;
  const dead = deadVoter(installer, survey);
  const areOnlySlow = silentVoters(survey).every(({ id }) => slow.includes(id));
  if (dead) return areOnlySlow ? tooLate(`No answer in time from member ${slow.join(' and ')}.`, dead) : found(dead);
  const obstacle = troubleIn(installer, survey) ?? foreignLearner(installer, survey);
  if (obstacle) return found(obstacle);
  if (list.linearizable) return fine(`All ${list.members.length} members are voters and answer.`);
  const problem = diagnose('etcd-no-quorum', 'No member gives a linearizable list.');
  const hasLeader = [...statuses.values()].some((status) => status.hasLeader);
  return hasLeader ? tooLate('etcd has a leader, but gave no linearizable list in time.', problem) : found(problem);
}
