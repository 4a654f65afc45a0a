import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import type { EtcdHealth } from '../../etcd/health/judge.ts';
import { whyStuck, whyVoterUnhealthy } from '../../etcd/membership/causes.ts';
import { whyUnfit } from '../../etcd/membership/fitness.ts';
import { whyStillLearner } from '../../etcd/membership/learner-causes.ts';
import { peerPathProblem } from '../../etcd/membership/peer-path.ts';
import { ownMember, standingOf } from '../../etcd/membership/standing.ts';
import type { EtcdView } from '../../etcd/membership/view.ts';
import type { Machine } from '../../node/machine.ts';
import { isRecordedAsFinished, recordedState } from '../../node/state.ts';
import { checkAlarms, checkLearners, checkSize, checkVoters } from '../cluster/etcd-members.ts';
import { type Finding, fine, found } from '../finding.ts';
import { type EtcdLook, lookAtEtcd } from './etcd-look.ts';

/** The first problem with this machine's own member, with the other members, or with the way to them. */
export async function checkEtcdFromNode(machine: Machine & { etcdLook?: EtcdLook }): Promise<Finding> {
  const look = machine.etcdLook ?? (await lookAtEtcd(machine));
  return look.health ? { ...(await firstProblem(machine, look.health, look.view)), health: look.health } : look.unseen;
}

async function firstProblem(machine: Machine, health: EtcdHealth, view?: EtcdView): Promise<Finding> {
  const own = view && ((await whyUnfit(machine, view, health.evidence)) ?? (await ownProblem(machine, view, health)));
  if (own) return found(own);
  const unwell = [checkVoters(health), checkAlarms(health), checkLearners(health)].find(
    ({ result }) => result !== 'fine',
  );
  if (unwell) return unwell;
  const path = view && (await peerPathProblem(view.site, health.evidence));
  if (path) return found(path);
  const size = checkSize(health);
  return size.result === 'fine'
    ? fine(`All ${health.members.length} members are voters and answer. ${size.evidence}`)
    : size;
}

async function ownProblem(machine: Machine, view: EtcdView, health: EtcdHealth): Promise<Diagnosis | undefined> {
  const standing = standingOf(view);
  if (standing.is === 'stuck' && standing.because !== 'no-quorum') return whyStuck(view, standing, health);
  if (standing.is === 'removed' || standing.is === 'unlisted') return whyNoMember(machine, view);
  const member = ownMember(view);
  if (member?.isLearner) return whyStillLearner(machine, view, member);
  const isDown =
    member?.name && health.members.some(({ id, standing }) => id === member.id && standing === 'unreachable');
  return isDown ? whyVoterUnhealthy(machine, view) : undefined;
}

/** A machine that is still joining rightly has no member. */
function whyNoMember({ files }: Machine, { site, list, data }: EtcdView): Diagnosis | undefined {
  const seen = `This node is no member of etcd: none of the ${list?.members.length} members is at ${site.peerUrl}.`;
  const voterId = recordedState(files)?.voterId;
  if (!isRecordedAsFinished(files)) {
    return voterId ? diagnose('member-removed', `${seen} Its voter ${voterId} was removed.`) : undefined;
  }
  // Stock leaves its marker before it joins, so the marker alone does not show that there was a member.
  const memberId = typeof data === 'object' ? data.memberId : voterId;
  if (!memberId) return undefined;
  const cure =
    'Replace the machine: a finished node is never bootstrapped again. If it is being deleted already, do nothing.';
  return diagnose('member-removed', `${seen} Its member ${memberId} was removed.`, { cure });
}
