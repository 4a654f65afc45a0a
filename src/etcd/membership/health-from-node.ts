import { type MemberList, memberAt } from '../client/members.ts';
import { surveyMembers } from '../client/survey.ts';
import type { MachineState } from '../health/evidence.ts';
import { type EtcdHealth, judgeEtcd } from '../health/judge.ts';
import { ownMember } from './standing.ts';
import type { EtcdView } from './view.ts';

/** Asks the listed members, and judges them with what this machine knows of the one at its address. */
export async function healthFromNode(view: EtcdView, list: MemberList): Promise<EtcdHealth> {
  const { installer, access, peerUrl } = view.site;
  const atOurAddress = memberAt(list, peerUrl);
  const machines = new Map<string, MachineState>();
  if (atOurAddress) machines.set(atOurAddress.id, ownMember(view) ? 'here' : 'replaced');
  const survey = await surveyMembers(list, access);
  return judgeEtcd({ ...survey, installer, machines }, performance.now());
}
