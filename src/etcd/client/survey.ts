import { childAbort } from '../../system/poll.ts';
import { type EtcdAccess, type Gateway, listMembers, memberStatus, type Silence, silenceOf } from './gateway.ts';
import type { MemberList, MemberStatus } from './members.ts';

/** A member list and the member that gave it, or why none did. */
export type Listing = { list: MemberList; gateway: Gateway } | { list?: undefined; silence: Silence };

export type Survey = {
  list: MemberList;
  /** Each answering member's own word, by ID. */
  statuses: Map<string, MemberStatus>;
  /** The IDs of members that took a connection, but gave no answer in time. */
  slow: string[];
  /** The client URL of a member that is up, but to which large packets are lost. */
  behindSmallMtu?: string;
};

const linearizableHeadStart = 1000;

/** The first linearizable list from any endpoint. Without a quorum, a list that may be stale. */
export async function findMembers(endpoints: string[], access: EtcdAccess): Promise<Listing> {
  const race = childAbort(access.signal);
  const fromAny = (linearizable: boolean): Promise<Listing> => {
    const ask = async (endpoint: string): Promise<Listing> => {
      const list = await listMembers({ ...access, endpoint, signal: race.signal }, linearizable);
      return { list, gateway: { ...access, endpoint } };
    };
    const explain = ({ errors }: AggregateError): Listing => ({ silence: mostTelling(errors.map(silenceOf)) });
    return Promise.any(endpoints.map(ask)).catch(explain);
  };
  // The second request starts before the first has timed out, so a silent cluster costs one timeout and not two.
  let stale: Promise<Listing> | undefined;
  const timer = setTimeout(() => {
    stale = fromAny(false);
  }, linearizableHeadStart);
  try {
    const current = await fromAny(true);
    return current.list ? current : await (stale ?? fromAny(false));
  } finally {
    clearTimeout(timer);
    race.abort();
  }
}

/** A member that is up says more about the cause than one that cannot be reached. */
export function mostTelling(silences: Silence[]): Silence {
  const order: Silence[] = ['user-auth', 'mtu', 'slow', 'certificate-dates', 'certificate-trust'];
  return order.find((silence) => silences.includes(silence)) ?? 'unreachable';
}

/** Asks each member about itself. A member counts as silent if another etcd answers at its address. */
export async function surveyMembers(list: MemberList, access: EtcdAccess): Promise<Survey> {
  const survey: Survey = { list, statuses: new Map(), slow: [] };
  await Promise.all(
    list.members.map(async ({ id, clientUrls: [endpoint] }) => {
      if (!endpoint) return;
      const answer = await memberStatus({ ...access, endpoint }).catch(silenceOf);
      if (answer === 'slow') survey.slow.push(id);
      if (answer === 'mtu') survey.behindSmallMtu = endpoint;
      if (typeof answer === 'object' && answer.memberId === id) survey.statuses.set(id, answer);
    }),
  );
  return survey;
}
