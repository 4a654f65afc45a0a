import { errorCode } from '../../system/errors.ts';
import { childAbort } from '../../system/poll.ts';
import {
  type EtcdAccess,
  type Gateway,
  listMembers,
  memberStatus,
  readMetrics,
  type Silence,
  silenceOf,
} from './gateway.ts';
import { clientUrlOf, type Member, type MemberList, type MemberStatus } from './members.ts';
import { activePeersIn, quotaIn } from './metrics.ts';

/** A member list and the member that gave it, or why none did. */
export type Listing = { list: MemberList; gateway: Gateway } | { list?: undefined; silence: Silence };

/**
 * Why a member gave no status.
 * `refused`: a machine at its address refused the connection.
 * `timed-out`: time ran out, and the source cannot tell whether a connection was made.
 */
export type NoAnswer = Silence | 'refused' | 'timed-out';

/** The members, and what each says of itself, by ID. */
export type Statuses = { list: MemberList; statuses: Map<string, MemberStatus> };

export type Survey = Statuses & {
  /** When its oldest part was asked for, on the monotonic clock. */
  askedAt: number;
  /** A member that has neither a status nor a silence could not be asked. */
  silences: Map<string, NoAnswer>;
  /** By the ID of each member whose metrics were read, the IDs of the members that it is connected to. */
  peers?: Map<string, string[]>;
};

/** How one source of evidence puts its questions to a member. */
export type Surveyor = {
  status(member: Member): Promise<MemberStatus | NoAnswer | undefined>;
  metrics(member: Member): Promise<string>;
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

/** Asks each member about itself and, if one is silent, the others about their peers. */
export async function takeSurvey(list: MemberList, surveyor: Surveyor, askedAt: number): Promise<Survey> {
  const survey: Survey = { list, askedAt, statuses: new Map(), silences: new Map() };
  const askStatus = async (member: Member): Promise<void> => {
    const answer = await surveyor.status(member);
    if (typeof answer === 'string') survey.silences.set(member.id, answer);
    else if (answer?.memberId === member.id) survey.statuses.set(member.id, answer);
    // Another etcd answers at its address.
    else if (answer) survey.silences.set(member.id, 'unreachable');
  };
  await Promise.all(list.members.map(askStatus));
  if ([...survey.silences.values()].every((silence) => silence === 'slow')) return survey;

  const peers = new Map<string, string[]>();
  const askPeers = async (member: Member): Promise<void> => {
    const active = activePeersIn(await surveyor.metrics(member), member.id);
    if (active) peers.set(member.id, active);
  };
  await Promise.all(answering(survey).map(askPeers));
  return { ...survey, peers };
}

/** Takes a survey through the members' gateways. */
export async function surveyMembers(list: MemberList, access: EtcdAccess): Promise<Survey> {
  const explain = (error: unknown): NoAnswer => (errorCode(error) === 'ECONNREFUSED' ? 'refused' : silenceOf(error));
  const surveyor: Surveyor = {
    status: (member) => memberStatus(gatewayOf(member, access)).catch(explain),
    metrics: (member) => readMetrics(gatewayOf(member, access)),
  };
  const survey = await takeSurvey(list, surveyor, performance.now());
  if (!survey.peers || !list.linearizable) return survey;
  // A removal may rest on this survey, and the caller's list can be of any age.
  const current = await findMembers(answering(survey).map(clientUrlOf), access);
  return { ...survey, list: current.list ?? { ...list, linearizable: false } };
}

/** The statuses, each with its member's quota if that can be read. */
export async function withQuotas(survey: Statuses, access: EtcdAccess): Promise<Statuses['statuses']> {
  const statuses = new Map(survey.statuses);
  const addQuota = async (member: Member): Promise<void> => {
    const status = statuses.get(member.id);
    if (!status || status.dbSizeQuota) return;
    statuses.set(member.id, { ...status, dbSizeQuota: quotaIn(await readMetrics(gatewayOf(member, access))) });
  };
  await Promise.all(survey.list.members.map(addQuota));
  return statuses;
}

function answering({ list, statuses }: Statuses): Member[] {
  return list.members.filter(({ id }) => statuses.has(id));
}

function gatewayOf(member: Member, access: EtcdAccess): Gateway {
  return { ...access, endpoint: clientUrlOf(member) };
}
