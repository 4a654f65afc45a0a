import { hostPort } from '../machine/network.ts';
import type { Clients, Member } from './clients.ts';

interface MemberList {
  members: { ID: string; name?: string; peerURLs: string[]; isLearner?: boolean }[];
}

const base64 = (text: string) => Buffer.from(text).toString('base64');

export const clientUrl = (address: string) => `https://${hostPort(address, 2379)}`;
export const peerUrl = (address: string) => `https://${hostPort(address, 2380)}`;

const addressOf = ({ peerURLs }: Member) => new URL(peerURLs[0] ?? '').hostname.replace(/[[\]]/g, '');

/** The lab's etcd cluster, through its JSON gateway. */
export class Etcd {
  readonly #clients: Clients;
  readonly #addresses: () => string[];

  constructor(clients: Clients, addresses: () => string[]) {
    this.#clients = clients;
    this.#addresses = addresses;
  }

  /** Asks the machines that are on, oldest first, until one succeeds. With `address`, asks only that one. */
  async call<T>(path: string, body: object = {}, address?: string): Promise<T> {
    let firstError: unknown;
    for (const candidate of address ? [address] : this.#addresses()) {
      try {
        return await this.#clients.etcd<T>(candidate, path, body, 5000);
      } catch (error) {
        firstError ??= error;
      }
    }
    throw firstError ?? new Error('no machine that runs etcd is on');
  }

  /** Answers without a quorum too, so the list may lag by a moment. */
  async members(address?: string): Promise<Member[]> {
    const { members } = await this.call<MemberList>('/v3/cluster/member/list', {}, address);
    return members.map(({ ID, name = '', peerURLs, isLearner = false }) => ({
      id: ID,
      hexId: BigInt(ID).toString(16),
      name,
      peerURLs,
      isLearner,
    }));
  }

  /** Moves leadership away from the member, and has another voter remove it. */
  async remove(member: Member, members: Member[]): Promise<void> {
    const heir = members.find((one) => one !== member && !one.isLearner && this.#addresses().includes(addressOf(one)));
    if (!heir) throw new Error(`no voter is on, besides member ${member.hexId}`);
    const { leader } = await this.call<{ leader: string }>('/v3/maintenance/status', {}, addressOf(heir));
    if (leader === member.id) {
      await this.call('/v3/maintenance/transfer-leadership', { targetID: heir.id }, addressOf(member));
    }
    await this.call('/v3/cluster/member/remove', { ID: member.id }, addressOf(heir));
  }

  async put(key: string, value: string): Promise<void> {
    await this.call('/v3/kv/put', { key: base64(key), value: base64(value) });
  }

  /** Every key with this prefix, by a linearizable read. */
  async read(prefix: string, address?: string): Promise<Map<string, string>> {
    const end = Buffer.concat([Buffer.from(prefix), Buffer.of(0xff)]).toString('base64');
    const range = { key: base64(prefix), range_end: end };
    const { kvs = [] } = await this.call<{ kvs?: { key: string; value?: string }[] }>('/v3/kv/range', range, address);
    const decode = (text = '') => Buffer.from(text, 'base64').toString();
    return new Map(kvs.map(({ key, value }) => [decode(key), decode(value)]));
  }
}
