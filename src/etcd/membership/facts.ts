import type { Facts } from '../../engine/state.ts';
import { votersOf } from '../client/members.ts';
import type { Observation } from './observe.ts';
import { removal } from './site.ts';
import { ownMember } from './standing.ts';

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
  const member = {
    role: isLearner ? ('learner' as const) : ('voter' as const),
    id,
    voters: voters.length,
    removal: removal(site.installer, list, id).action,
  };
  return { etcdEndpoints, member, ...(!isLearner && name && { voterId: id }) };
}
