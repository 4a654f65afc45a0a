import type { LocalData } from './data-directory.ts';
import { type Member, type MemberList, type MemberStatus, memberAt, votersOf } from './members.ts';

export type Observation = {
  peerUrl: string;
  /** Undefined if no member answers. It must be read before `data`, as a member writes data before it is named. */
  list: MemberList | undefined;
  data: LocalData;
  /** `stale`: handed over, but written for another set of members. */
  pod: 'absent' | 'stale' | 'current';
  /** The word of the etcd on this machine. */
  local: (MemberStatus & { servesReads: boolean }) | undefined;
};

export type Decision =
  | { next: 'add-learner' | 'retire-data' | 'restart-member' }
  | { next: 'done' | 'start-member' | 'await-start' | 'promote' | 'await-health'; member: Member }
  | { next: 'stop'; because: 'etcd-unreachable' | 'etcd-no-quorum' | 'foreign-etcd-data' }
  | { next: 'stop'; because: 'reused-address' | 'address-changed'; member: Member };

/** The next move towards being a healthy voter. Every safety rule about membership that needs no I/O is here. */
export function decide({ peerUrl, list, data, pod, local }: Observation): Decision {
  if (data === 'unreadable') return { next: 'stop', because: 'foreign-etcd-data' };
  if (!list) {
    // A member with data can always be started again, and may be what the quorum lacks.
    if (data !== 'none' && pod === 'absent') return { next: 'restart-member' };
    return { next: 'stop', because: 'etcd-unreachable' };
  }
  if (data !== 'none' && data.clusterId !== list.clusterId) return { next: 'stop', because: 'foreign-etcd-data' };

  const member = memberAt(list, peerUrl);
  const owner = data === 'none' ? undefined : list.members.find(({ id }) => id === data.memberId);
  if (owner && owner !== member) return { next: 'stop', because: 'address-changed', member: owner };
  if (member?.name && !owner) return { next: 'stop', because: 'reused-address', member };

  // A member's absence is believed only from a linearizable list.
  if (!member || (data !== 'none' && !owner)) {
    // One exception: beside an unstarted voter, the only other voter has seen all that was ever committed.
    const holdsQuorum = member?.isLearner === false && votersOf(list).length === 2;
    if (!list.linearizable && !holdsQuorum) return { next: 'stop', because: 'etcd-no-quorum' };
    return { next: data === 'none' ? 'add-learner' : 'retire-data' };
  }

  if (pod === 'absent' && owner) return { next: 'restart-member' };
  if (pod !== 'current' && !owner) return { next: 'start-member', member };
  if (member.isLearner && !list.linearizable) return { next: 'stop', because: 'etcd-no-quorum' };
  const answers = local?.memberId === member.id;
  if (member.isLearner) return { next: answers && member.name ? 'promote' : 'await-start', member };
  return { next: answers && !local.isLearner && local.servesReads ? 'done' : 'await-health', member };
}

/** The member that is ours to promote or remove: at our address, and either unstarted or the owner of our data. */
export function ownMember({ peerUrl, list, data }: Pick<Observation, 'peerUrl' | 'list' | 'data'>): Member | undefined {
  const member = memberAt(list, peerUrl);
  const ownsData = typeof data === 'object' && data.memberId === member?.id;
  return member && (!member.name || ownsData) ? member : undefined;
}

export type Withdrawal = { next: 'nothing' | 'look-again' | 'keep-voter' } | { next: 'remove'; member: Member };

/** On giving up. A promotion that may still land must never be raced with a removal. */
export function decideWithdrawal(seen: Observation, promotionMayLand: boolean): Withdrawal {
  const member = ownMember(seen);
  if (member && !member.isLearner) return { next: 'keep-voter' };
  if (!seen.list?.linearizable) return { next: 'look-again' };
  if (!member) return { next: 'nothing' };
  return promotionMayLand ? { next: 'look-again' } : { next: 'remove', member };
}
