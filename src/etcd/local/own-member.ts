import type { LocalData } from '../client/data-directory.ts';
import { type Member, type MemberList, type MemberStatus, memberAt, votersOf } from '../client/members.ts';

export type LocalMember = MemberStatus & { servesReads: boolean };

type MemberEvidence = { site: { peerUrl: string }; list?: MemberList; data: LocalData; local?: LocalMember };

/** Why nothing can be done about our member until someone else acts. */
export type StuckReason =
  | { because: 'no-list' | 'no-quorum' | 'foreign-etcd-data' }
  | { because: 'reused-address' | 'address-changed'; member: Member };

/** Where this machine stands with the cluster. `removed` means that it has the data of a member that is gone. */
export type Membership =
  ({ is: 'stuck' } & StuckReason) | { is: 'unlisted' | 'removed' } | { is: 'listed'; member: Member; list: MemberList };

/** Works out which member, if any, is ours. */
export function membershipOf({ site, list, data }: MemberEvidence): Membership {
  if (data === 'unreadable') return { is: 'stuck', because: 'foreign-etcd-data' };
  if (!list) return { is: 'stuck', because: 'no-list' };
  const hasData = data !== 'none';
  if (hasData && data.clusterId !== list.clusterId) return { is: 'stuck', because: 'foreign-etcd-data' };

  const member = memberAt(list, site.peerUrl);
  const dataOwner = hasData ? list.members.find(({ id }) => id === data.memberId) : undefined;
  if (dataOwner && dataOwner !== member) return { is: 'stuck', because: 'address-changed', member: dataOwner };
  if (member?.name && !dataOwner) return { is: 'stuck', because: 'reused-address', member };
  if (member && (dataOwner || !hasData)) return { is: 'listed', member, list };

  // A member's absence is believed only from a current list.
  // With two voters and ours unstarted, nothing can commit, so the other's list is current.
  const isFrozen = member?.isLearner === false && votersOf(list).length === 2;
  if (!list.linearizable && !isFrozen) return { is: 'stuck', because: 'no-quorum' };
  return { is: hasData ? 'removed' : 'unlisted' };
}

/** The member that we may promote or remove. It is at our address, and is unstarted or the owner of our data. */
export function ownMember({ site, list, data }: Omit<MemberEvidence, 'local'>): Member | undefined {
  const member = memberAt(list, site.peerUrl);
  const ownsData = typeof data === 'object' && data.memberId === member?.id;
  return member && (!member.name || ownsData) ? member : undefined;
}

export function isHealthyVoter({ local }: MemberEvidence, member: Member): boolean {
  return !member.isLearner && local?.memberId === member.id && !local.isLearner && local.servesReads;
}

/** Cluster API matches a member to its Node by name. A name that is not known differs from none. */
export function namesDiffer(memberName: string | undefined, nodeName: string | undefined): boolean {
  return Boolean(memberName && nodeName && memberName.toLowerCase() !== nodeName);
}
