// A model of an etcd cluster and of one machine that joins it. It knows the truth that a look only glimpses.
import { RefusedError } from '../../../../src/etcd/client/gateway.ts';

export const peerUrl = 'https://10.0.0.9:2380';
const clusterId = 'c1';

export function must(condition, violation) {
  if (!condition) throw new Error(violation);
}

export function urlsOf(members) {
  return members
    .flatMap(({ peerUrls }) => peerUrls)
    .sort()
    .join();
}

export class Cluster {
  members = [];
  /** Every list there has been. A member that lags may still give any of them. */
  history = [];
  /** Requests that etcd has accepted and that have yet to land. */
  inFlight = [];
  /** The IDs of other machines' members. */
  foreign = new Set();
  data = 'none';
  /** A manifest is modelled by the peer URLs that it lists. This is the one that the host has, if any. */
  manifest = undefined;
  /** The ID of the member that the local etcd runs as. */
  running = undefined;
  /** `standalone`, `registering`, `uninitialised` or `initialised`. */
  kubelet = 'standalone';
  isCordoned = false;
  removedByController = 0;
  #nextId = 1;

  constructor({ voters, reusedAddress, leftover, hasNode }) {
    for (let n = 1; n <= voters; n++) this.foreign.add(this.add(`https://10.0.0.${n}:2380`, false, `node-${n}`));
    if (reusedAddress) this.foreign.add(this.add(peerUrl, reusedAddress === 'learner', 'old'));
    if (leftover === 'removed-member') this.data = { memberId: 'dead', clusterId };
    if (leftover === 'other-cluster') this.data = { memberId: 'dead', clusterId: 'c2' };
    if (leftover === 'other-address') {
      this.data = { memberId: this.add('https://10.0.0.8:2380', true, 'moved'), clusterId };
      this.foreign.add(this.data.memberId);
    }
    if (hasNode) this.kubelet = 'initialised';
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

  get hasLearner() {
    return this.members.some(({ isLearner }) => isLearner);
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

  /** Throws as the gateway would. etcd tests a learner's progress when the request arrives, not when it lands. */
  send(request, fate) {
    const { kind, id } = request;
    const isRefused = fate === 'refused' || (kind === 'promote' && this.running !== id);
    if (isRefused) throw new RefusedError('refused');
    if (fate === 'late' && this.hasQuorum) this.inFlight.push(request);
    else if (fate !== 'dropped') this.land(request);
    if (fate !== 'prompt' || !this.hasQuorum) throw new Error('no answer in time');
  }

  land({ kind, id }) {
    if (!this.hasQuorum) return;
    if (kind === 'add' && !this.atOurAddress && !this.hasLearner) this.add(peerUrl, true);
    if (!this.member(id)) return;
    must(!this.foreign.has(id), "another machine's member was touched");
    if (kind === 'promote') {
      must(this.kubelet === 'initialised', 'a voter was made without a Node');
      this.change(id, { isLearner: false });
    }
    if (kind !== 'remove') return;
    must(this.member(id).isLearner, 'a voter was removed');
    this.remove(id);
  }

  /** One move of the local etcd. It writes its data first, and gets its name at a later move. */
  runEtcd() {
    if (!this.manifest) return;
    if (this.running) {
      if (this.hasQuorum && !this.member(this.running).name) this.change(this.running, { name: 'joiner' });
      return;
    }
    const member = this.atOurAddress;
    if (this.data === 'none' && member && !member.name && this.manifest === urlsOf(this.members)) {
      this.data = { memberId: member.id, clusterId };
    }
    if (this.data.clusterId === clusterId && this.data.memberId === member?.id) this.running = member.id;
  }

  /** One pass of Cluster API's controller. Once our Machine has a Node, it removes a member that has no name. */
  runController() {
    const unnamed = this.members.find(({ name }) => !name);
    if (this.kubelet !== 'initialised' || !this.hasQuorum || !unnamed) return;
    this.remove(unnamed.id);
    if (!this.foreign.has(unnamed.id)) this.removedByController++;
  }

  /** `sight` is `fresh`, `silent`, or how many changes behind the answering member is. */
  view(sight) {
    const members = typeof sight === 'number' ? (this.history.at(-1 - sight) ?? this.history[0]) : this.members;
    const linearizable = sight === 'fresh' && this.hasQuorum;
    const list = sight === 'silent' ? undefined : { clusterId, members, linearizable };
    const isLearner = this.member(this.running)?.isLearner;
    const servesReads = !isLearner && this.hasQuorum;
    const local = this.running && { memberId: this.running, clusterId, isLearner, servesReads, appliedIndex: 1 };
    return { list, data: this.data, local };
  }
}

/** kubeadm's etcd phase. It adds a member if none is listed, and promotes a learner as soon as it can. */
export class Kubeadm {
  latest = undefined;
  /** The manifest that it last wrote. */
  manifest = undefined;
  #hasWritten = false;

  /** With the `bug`, it never ends once the member is a voter. */
  constructor(cluster, { learnerMode, bug }) {
    Object.assign(this, { cluster, learnerMode, bug });
  }

  start(purpose, members, startedAt) {
    this.latest = { purpose, members, startedAt, promotes: this.learnerMode, state: 'running' };
    this.#hasWritten = false;
  }

  end(state) {
    if (this.latest?.state === 'running') this.latest = { ...this.latest, state, error: new Error(state) };
  }

  run() {
    const { cluster } = this;
    if (this.latest?.state !== 'running' || !cluster.hasQuorum) return;
    if (!this.#hasWritten) {
      if (!cluster.atOurAddress && this.learnerMode && cluster.hasLearner) return;
      if (!cluster.atOurAddress) cluster.add(peerUrl, this.learnerMode);
      this.manifest = urlsOf(cluster.members);
      this.#hasWritten = true;
      return;
    }
    const { ours } = cluster;
    // etcd judges a learner by the last that it heard from it, so one that has since gone down can be promoted.
    if (!ours || !(cluster.running === ours.id || (ours.name && ours.isLearner))) return;
    if (ours.isLearner && this.learnerMode) cluster.inFlight.push({ kind: 'promote', id: ours.id });
    else if (!this.bug) this.end('succeeded');
  }
}
