import { type NotFinished, unfinished, unknown } from '../../node/finished.ts';
import type { Machine } from '../../node/machine.ts';
import { noList } from '../health/problems.ts';
import { isHealthyVoter, membershipOf, ownMember } from './own-member.ts';
import { etcdSite } from './site.ts';
import { viewEtcd } from './view.ts';

/** What this machine's member says about whether its bootstrap was finished. Undefined for a healthy voter. */
export async function whyMemberNotFinished(machine: Machine): Promise<NotFinished | undefined> {
  const site = etcdSite(machine);
  if (!site) return unknown('There is no usable etcd client certificate.');
  const view = await viewEtcd(machine, site);
  if (!view.list && !view.local?.isLearner) return unknown(noList(view.silence).seen);
  const member = ownMember(view);
  const membership = membershipOf(view);
  if (member?.isLearner || view.local?.isLearner) return unfinished('its etcd member is a learner');
  if (member && !member.name) return unfinished('its etcd member has never started');
  if (membership.is === 'unlisted') return unfinished('it has no etcd member and no etcd data');
  const isHealthy = membership.is === 'listed' && isHealthyVoter(view, membership.member);
  return isHealthy ? undefined : unknown('Its etcd member is not a healthy voter.');
}
