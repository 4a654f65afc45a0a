// Drives the product's own `decide` and `perform` against the model, and holds each effect against the truth.
import { diagnose } from '../../../../src/diagnoses/diagnosis.ts';
import { mayRegister, memberIds } from '../../../../src/etcd/membership/decide.ts';
import { factsOf } from '../../../../src/etcd/membership/facts.ts';
import { changeSettles } from '../../../../src/etcd/membership/memory.ts';
import { isDeed } from '../../../../src/etcd/membership/moves.ts';
import { perform } from '../../../../src/etcd/membership/perform.ts';
import { silentLog } from '../../../../src/system/log.ts';
import { Cluster, Kubeadm, must, peerUrl, urlsOf } from './model.ts';

/** etcd holds a request for less time than this. */
const longestDelay = 7000;

export class Joiner {
  /** The step that is running: `resume`, `join`, `withdraw`, or none once the run is over. */
  goal = 'join';
  state = {};
  time = 0;
  memory = { adds: 0 };
  /** The last manifest that was handed over. The host's settings keep it. */
  stored = undefined;
  isDisabled = false;
  #unansweredAt = 0;
  #refusedAt = {};

  constructor(decide, { installer = 'kubeadm', allowsFallback = true, learnerMode = true, bug, ...start }) {
    this.cluster = new Cluster({ ...start, hasNode: start.hasNode || installer === 'etcdadm' });
    this.kubeadm = new Kubeadm(this.cluster, { learnerMode, bug });
    Object.assign(this, { decide, installer, allowsFallback });
  }

  observe(sight = 'fresh') {
    const { cluster } = this;
    const view = cluster.view(sight);
    const listsMembers = (manifest) => view.list && manifest === urlsOf(view.list.members);
    const isSpent = !cluster.manifest && this.isDisabled && view.data === 'none' && view.list?.linearizable;
    const ready = [!isSpent && this.stored, this.kubeadm.manifest].find(
      (made) => made && (view.data !== 'none' || listsMembers(made)),
    );
    const rendered = listsMembers(cluster.manifest) ? 'current' : 'stale';
    const pod = cluster.manifest ? { manifest: rendered, process: 'wanted' } : { manifest: 'absent', process: 'gone' };
    const isUnsettled = this.time - this.#unansweredAt < changeSettles;
    return {
      ...view,
      site: { peerUrl, installer: this.installer },
      time: this.time,
      pod: { ...pod, ready },
      kubeadm: this.kubeadm.latest,
      unanswered: isUnsettled ? this.state.unanswered?.change : undefined,
      voterId: this.state.voterId,
      isOutdated: this.state.hasOutdatedEtcd,
      allowsFallback: this.allowsFallback,
      hasFallback: this.state.fallback !== undefined,
      longestStall: 180_000,
      admission: this.#admission(),
      obstacle: cluster.hasLearner && !cluster.ours ? diagnose('foreign-learner', '') : undefined,
      catchUp: { isCutOff: false, voterIndex: 1 },
    };
  }

  /** One look, and its deed if it has one. `fate` is what becomes of a change that is sent to etcd. */
  async look(sight = 'fresh', fate = 'prompt') {
    if (!this.goal) return undefined;
    const seen = this.observe(sight);
    const { move, memory } = this.decide(this.goal, seen, this.memory);
    Object.assign(this.state, factsOf(seen));
    this.memory = isDeed(move) ? await perform(move, this.#effects(seen, fate), memory) : memory;
    if (move.do === 'finish') this.#finish();
    if (move.do === 'fail') this.begin(move.because === 'member-removed' ? undefined : this.goal);
    return move;
  }

  /** A new attempt, or a new step. The engine stops kubeadm at the end of the last one. */
  begin(goal) {
    Object.assign(this, { goal, memory: { adds: 0 } });
    this.kubeadm.latest = undefined;
    this.#refusedAt = {};
  }

  passTime(milliseconds) {
    this.time += milliseconds;
    for (const request of this.cluster.inFlight) request.at ??= this.time - milliseconds;
    const isOverdue = ({ at }) => this.time - at >= longestDelay;
    for (const request of this.cluster.inFlight.filter(isOverdue)) this.cluster.land(request);
    this.cluster.inFlight = this.cluster.inFlight.filter((request) => !isOverdue(request));
  }

  /** One move of the kubelet step, the kubelet or the cloud provider. */
  runKubelet() {
    const { cluster } = this;
    const isReleased = this.goal === 'join' && mayRegister(this.observe(), this.time);
    const next = {
      standalone: isReleased && 'registering',
      registering: 'uninitialised',
      uninitialised: 'initialised',
    };
    cluster.kubelet = next[cluster.kubelet] || cluster.kubelet;
  }

  #admission() {
    const refused = (id) => ({ is: 'refused', problem: diagnose(id, '') });
    const { kubelet, isCordoned } = this.cluster;
    if (isCordoned) return refused('node-cordoned');
    if (kubelet === 'uninitialised') return refused('no-provider-id');
    return { is: { standalone: 'held-back', registering: 'registering', initialised: 'granted' }[kubelet] };
  }

  #finish() {
    const { cluster, goal } = this;
    const { ours } = cluster;
    if (goal === 'join') {
      must(ours && !ours.isLearner && cluster.running === ours.id && cluster.hasQuorum, 'done without a healthy voter');
      const kubeadmAgrees = this.installer === 'etcdadm' || this.kubeadm.latest?.state === 'succeeded';
      must(kubeadmAgrees || this.state.fallback, 'done although neither kubeadm nor the fallback finishes the join');
    }
    const goesOn = goal === 'resume' || (goal === 'withdraw' && this.state.member?.role === 'voter');
    must(goal !== 'withdraw' || goesOn || !ours?.isLearner, 'our learner was left behind');
    this.begin(goesOn ? 'join' : undefined);
  }

  #effects(seen, fate) {
    const { cluster, kubeadm } = this;
    const send = async (request) => {
      must(this.time - (this.#refusedAt[request.kind] ?? -1000) >= 1000, 'a refused change was repeated at once');
      must(request.kind === 'remove' || !cluster.isCordoned, 'a cordoned Node was to get a member or a vote');
      this.#refusedAt = fate === 'refused' ? { [request.kind]: this.time } : {};
      cluster.send(request, fate);
    };
    const record = (facts) => {
      if (facts.unanswered && facts.unanswered !== this.state.unanswered) this.#unansweredAt = this.time;
      Object.assign(this.state, facts);
    };
    return {
      addLearner() {
        must(!cluster.atOurAddress, 'a second member was asked for at our address');
        must(cluster.data === 'none', 'a learner was added over old data');
        return send({ kind: 'add' });
      },
      changeMember: (kind, id) => send({ kind, id }),
      handOver: async (manifest) => {
        Object.assign(this, { stored: manifest, isDisabled: false });
        cluster.manifest = manifest;
      },
      disablePod: async () => {
        must(!cluster.running || cluster.member(cluster.running).isLearner, 'a running voter was stopped');
        Object.assign(cluster, { manifest: undefined, running: undefined });
        this.isDisabled = true;
      },
      hasData: () => cluster.data !== 'none',
      moveDataAside() {
        if (cluster.data === 'none') return;
        must(cluster.data.clusterId === 'c1', "another cluster's data was moved");
        must(!cluster.member(cluster.data.memberId), "a listed member's data was moved");
        must(!cluster.manifest, 'data was moved from under a pod');
        cluster.data = 'none';
      },
      moveManifestAside() {
        must(!cluster.ours, "a listed member's manifest was moved");
        kubeadm.manifest = undefined;
      },
      runEtcdadm: async () => {
        must(cluster.data === 'none' && !cluster.manifest, 'etcdadm wiped data');
        must(cluster.ours, 'etcdadm was left to add a voter');
        return urlsOf(cluster.members);
      },
      startKubeadm: async (purpose) => {
        must(cluster.ours, 'kubeadm was left to add a member');
        kubeadm.start(purpose, memberIds(seen.list), this.time);
      },
      stopKubeadm: async () => {
        kubeadm.end('stopped');
        return kubeadm.latest;
      },
      record,
      note: record,
      earlier: { unanswered: this.state.unanswered },
      time: () => this.time,
      // `perform` takes any error of a change for a lost reply, and a broken rule must not pass for one.
      log: { ...silentLog, info() {}, warn: (line) => must(!/^Asked/.test(line) || /no answer/.test(line), line) },
    };
  }
}
