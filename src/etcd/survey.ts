import type { Tls } from '../system/http.ts';
import { childAbort } from '../system/poll.ts';
import { type Gateway, listMembers, memberStatus } from './gateway.ts';
import type { Member, MemberList, MemberStatus } from './members.ts';

export type EtcdAccess = { tls: Tls; signal: AbortSignal };

export type Listing = { list: MemberList; gateway: Gateway };

const linearizableHeadStart = 1000;

/** The member list from whichever endpoint first gives a linearizable one; without quorum, a possibly stale one. */
export async function findMembers(endpoints: string[], { tls, signal }: EtcdAccess): Promise<Listing | undefined> {
  const race = childAbort(signal);
  const fromAny = (linearizable: boolean): Promise<Listing | undefined> => {
    const ask = async (endpoint: string): Promise<Listing> => {
      const list = await listMembers({ endpoint, tls, signal: race.signal }, linearizable);
      return { list, gateway: { endpoint, tls, signal } };
    };
    return Promise.any(endpoints.map(ask)).catch(() => undefined);
  };
  // Started before the first has timed out, so that a silent cluster costs one timeout and not two.
  let stale: Promise<Listing | undefined> | undefined;
  const timer = setTimeout(() => {
    stale = fromAny(false);
  }, linearizableHeadStart);
  try {
    return (await fromAny(true)) ?? (await (stale ?? fromAny(false)));
  } finally {
    clearTimeout(timer);
    race.abort();
  }
}

/** Each member's own word, by ID. A member is missing if it is silent, or if another etcd answers at its address. */
export async function statusOfEach(members: Member[], access: EtcdAccess): Promise<Map<string, MemberStatus>> {
  const statuses = new Map<string, MemberStatus>();
  await Promise.all(
    members.map(async ({ id, clientUrls: [endpoint] }) => {
      const status = endpoint ? await memberStatus({ ...access, endpoint }) : undefined;
      if (status?.memberId === id) statuses.set(id, status);
    }),
  );
  return statuses;
}
