import type { Member } from '../cluster/clients.ts';
import { peerUrl } from '../cluster/etcd.ts';
import type { Lab } from '../lab.ts';
import { repeat } from './repeat.ts';

/** Where the API server stores Nodes. Reading them from etcd works while nobody holds the cluster's address. */
const NODES = '/registry/minions/';
const POLL_MS = 200;

/** Keeps listing etcd's members, to find voters without a Node and learners that vanish. */
export class MemberWatch {
  /** The peer URLs of voters that were seen while no Node had their machine's providerID. */
  readonly votersWithoutNode = new Set<string>();
  /** Every member that was checked as a voter, by ID. */
  readonly voters = new Set<string>();
  readonly lostLearners: Member[] = [];
  readonly #lab: Lab;
  #previous: Member[] = [];

  constructor(lab: Lab, signal: AbortSignal) {
    this.#lab = lab;
    void repeat(() => this.#look(), POLL_MS, signal);
  }

  async #look(): Promise<void> {
    const members = await this.#lab.members();
    this.#noteChanges(members);

    const storedNodes = [...(await this.#lab.etcd.read(NODES)).values()];
    for (const member of members.filter(({ isLearner }) => !isLearner)) {
      const node = this.#nodeOf(member);
      const hasNode = node && storedNodes.some((stored) => stored.includes(node.providerId));
      // The member and its Node may both have been removed since the first list.
      if (!hasNode && (await this.#isListed(member))) this.votersWithoutNode.add(member.peerURLs.join());
      this.voters.add(member.id);
    }
  }

  #noteChanges(members: Member[]): void {
    const state = ({ isLearner, name }: Member) =>
      isLearner ? `${name ? 'a named' : 'an unnamed'} learner` : 'a voter';
    const log = (member: Member, news: string) => this.#lab.log(`member of ${this.#nodeOf(member)?.name} ${news}`);
    for (const before of this.#previous) {
      if (members.some(({ id }) => id === before.id)) continue;
      log(before, `was removed as ${state(before)}`);
      if (before.isLearner) this.lostLearners.push(before);
    }
    for (const member of members) {
      const before = this.#previous.find(({ id }) => id === member.id);
      if (!before || state(before) !== state(member)) log(member, `is ${state(member)}`);
    }
    this.#previous = members;
  }

  #nodeOf({ peerURLs }: Member) {
    return this.#lab.nodes.find(({ address }) => peerURLs.includes(peerUrl(address)));
  }

  async #isListed({ id }: Member): Promise<boolean> {
    const members = await this.#lab.members();
    return members.some((member) => member.id === id);
  }
}
