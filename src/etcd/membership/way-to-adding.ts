import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import type { Machine } from '../../node/machine.ts';
import type { MemberList } from '../client/members.ts';
import { surveyMembers } from '../client/survey.ts';
import { whyUnfit } from './fitness.ts';
import { obstacleTo, silentVoters } from './obstacles.ts';
import type { EtcdView } from './view.ts';

/** What stands in the way of adding our learner, in the cluster or on this machine. */
export async function wayToAdding(
  machine: Machine,
  view: EtcdView,
  list: MemberList,
): Promise<{ obstacle?: Diagnosis; hasSilentVoter: boolean }> {
  const survey = await surveyMembers(list, view.site.access);
  const obstacle = (await obstacleTo(view.site, survey)) ?? (await whyUnfit(machine, view, survey));
  return { obstacle, hasSilentVoter: silentVoters(survey).length > 0 };
}
