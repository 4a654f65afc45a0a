// A model of an etcd cluster and of one machine that joins it. It knows the truth that a look only glimpses.

export const peerUrl = 'https://10.0.0.9:2380';
const clusterId = 'c1';

export class Cluster {
  members = [];
  /** Every list there has been: a member that lags may still give any of them. */
  history = [];
  /** Requests that etcd has accepted and that have yet to land. */
  inFlight = [];
  /** Members of other machines. */
  foreign = new Set();
  data = 'none';
  /** The peer URLs in the manifest that the host has, if it has one. */
  manifest = undefined;
  /** The member that the local etcd runs as. */
  running = undefined;
  #nextId = 1;

  constructor({ voters, reusedAddress, leftover }) {
    for (let n = 1; n <= voters; n++) this.foreign.add(this.add(`https://10.0.0.${n}:2380`, false, `node-${n}`));
    if (reusedAddress) this.foreign.add(this.add(peerUrl, reusedAddress === 'learner', 'old'));
    if (leftover === 'removed-member') this.data = { memberId: 'dead', clusterId };
    if (leftover === 'other-cluster') this.data = { memberId: 'dead', clusterId: 'c2' };
    if (leftover === 'other-address') {
      this.data = { memberId: this.add('https://10.0.0.8:2380', true, 'moved'), clusterId };
      this.foreign.add(this.data.memberId);
    }
    this.history = [this.members];
  }

  get atOurAddress() {
    return this.members.find(({ peerUrls }) => peerUrls.includes(peerUrl));
  }

  get ours() {
    return this.foreign.has(this.atOurAddress?.id) ? undefined : this.atOurAddress;
  }

  get hasQuorum() {
    const voters = this.members.filter(({ isLearner }) => !isLearner);
    const up = voters.filter(({ id, peerUrls }) => !peerUrls.includes(peerUrl) || id === this.running);
    return up.length > voters.length / 2;
  }

  get peerUrls() {
    return urlsOf(this.members);
  }

  member(id) {
    return this.members.find((member) => member.id === id);
  }

  add(url, isLearner, name = '') {
    const id = (this.#nextId++).toString(16);
    this.#commit([...this.members, { id, name, peerUrls: [url], clientUrls: [], isLearner }]);
    return id;
  }

  change(id, changes) {
    this.#commit(this.members.map((member) => (member.id === id ? { ...member, ...changes } : member)));
  }

  remove(id) {
    this.#commit(this.members.filter((member) => member.id !== id));
    if (this.running === id) this.running = undefined;
  }

  #commit(members) {
    this.members = members;
    this.history.push(members);
  }

  /** etcd tests a learner's progress when the request arrives, not when it lands. */
  send({ kind, id }, fate) {
    if (fate === 'dropped' || !this.hasQuorum || (kind === 'promote' && this.running !== id)) return;
    if (fate === 'late') this.inFlight.push({ kind, id });
    else this.land({ kind, id });
  }

  land({ kind, id }) {
    if (!this.hasQuorum) return;
    const hasLearner = this.members.some(({ isLearner }) => isLearner);
    if (kind === 'add' && !this.atOurAddress && !hasLearner) this.add(peerUrl, true);
    if (kind === 'promote' && this.member(id)) this.change(id, { isLearner: false });
    if (kind !== 'remove' || !this.member(id)) return;
    if (!this.member(id).isLearner) throw new Error('a voter was removed');
    this.remove(id);
  }

  /** One move of the local etcd: it writes its data, and only at a later move is it named. */
  runEtcd() {
    if (!this.manifest) return;
    if (this.running) {
      if (this.hasQuorum && !this.member(this.running).name) this.change(this.running, { name: 'joiner' });
      return;
    }
    const member = this.atOurAddress;
    if (this.data === 'none' && member && !member.name && this.manifest === this.peerUrls) {
      this.data = { memberId: member.id, clusterId };
    }
    if (this.data.clusterId === clusterId && this.data.memberId === member?.id) this.running = member.id;
  }

  /** `sight` is `fresh`, `silent`, or how many changes behind the answering member is. */
  observe(sight) {
    const members = typeof sight === 'number' ? (this.history.at(-1 - sight) ?? this.history[0]) : this.members;
    const linearizable = sight === 'fresh' && this.hasQuorum;
    const list = sight === 'silent' ? undefined : { clusterId, members, linearizable };
    const isLearner = this.member(this.running)?.isLearner;
    const servesReads = !isLearner && this.hasQuorum;
    const local = this.running && { memberId: this.running, clusterId, isLearner, servesReads };
    const pod = list && this.manifest === urlsOf(members) ? 'current' : 'stale';
    return { peerUrl, list, data: this.data, pod: this.manifest ? pod : 'absent', local };
  }
}

export function urlsOf(members) {
  return members
    .flatMap(({ peerUrls }) => peerUrls)
    .sort()
    .join();
}
