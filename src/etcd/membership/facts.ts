import type { Facts } from '../../node/state.ts';
import { votersOf } from '../client/members.ts';
import { removalOf } from '../health/judge.ts';
import { ownMember } from '../local/own-member.ts';
import type { Observation } from './observe.ts';

/** What `status`, and a run after this one, need to know of a look at etcd. */
export function factsOf(seen: Observation): Facts {
  const { site, list, data, unanswered } = seen;
  if (!list) return {};
  const voters = votersOf(list);
  const etcdEndpoints = voters.flatMap(({ clientUrls }) => clientUrls);
  const dataOwner = list.members.find(({ id }) => typeof data === 'object' && data.memberId === id);
  const own = ownMember(seen) ?? dataOwner;
  if (!own) {
    const isSurelyAbsent = list.linearizable && unanswered !== 'add';
    return isSurelyAbsent ? { etcdEndpoints, member: { role: 'none' } } : { etcdEndpoints };
  }
  const { id, isLearner, name } = own;
  // Our voter is alive, so its removal is never advised. A learner that is being promoted may be a voter by now.
  const isSurelyLearner = isLearner && list.linearizable && unanswered !== 'promote';
  const through = voters.find(({ clientUrls }) => clientUrls.includes(seen.gateway?.endpoint ?? ''));
  const member = {
    role: isLearner ? ('learner' as const) : ('voter' as const),
    id,
    voters: voters.length,
    removal: isSurelyLearner ? removalOf(own, site.installer, through) : undefined,
  };
  return { etcdEndpoints, member, ...(!isLearner && name && { voterId: id }) };
}
