// Puts the model behind a fake node's network and programs. Every call takes time, and any of them can be late.
import { kubeletCredential } from '../../../../src/bottlerocket/kubelet-files.ts';
import { openMachine } from '../../../../src/node/machine.ts';
import { SlowAnswerError } from '../../../../src/system/errors.ts';
import { providerTaint } from '../../fakes/api-server.ts';
import { address } from '../../fakes/credentials.ts';
import { FakeNode } from '../../fakes/node.ts';
import { etcdadm } from '../../fakes/programs.ts';
import { setTimeout as sleep } from '../../fakes/timers.ts';
import { userData } from '../../fakes/user-data.ts';
import { Cluster, clusterId, Kubeadm } from './model.ts';

export const sources = ['host', 'checks', 'api', 'list', 'voter', 'learner', 'connect', 'change'];
const usualLatency = 5;
const apiTimeout = 5000;
/** The Node is read before etcd, so a cordon may be missed for this long. */
const longestUnseenCordon = 12_500;

export class World {
  /** How many milliseconds each source takes, where that is not the usual. */
  latencies = {};
  /** `fresh`, `silent`, or how many changes behind the member is that gives the list. */
  sight = 'fresh';
  /** What becomes of a change that is sent to etcd. */
  fate = 'prompt';
  #cordonedAt = undefined;
  #refusedAt = {};

  constructor({ installer = 'kubeadm', learnerMode = true, bug, hasNode, ...start }) {
    const node = new FakeNode(installer === 'kubeadm' ? userData.controlPlane() : userData.etcdJoin());
    if (installer === 'kubeadm') node.prepare();
    else etcdadm(node, ['join', 'phase', 'certificates']);
    node.held.add('etcd');
    node.api.configuration.featureGates = { EtcdLearnerMode: learnerMode };
    node.journal.update({ etcdEndpoints: ['https://10.0.1.1:2379'] });
    const cluster = new Cluster(node, start);
    Object.assign(this, { node, cluster, installer, kubeadm: new Kubeadm(node, cluster, { learnerMode, bug }) });
    this.#connect(node.system);
    if (hasNode || installer === 'etcdadm') this.setKubelet('initialised');
  }

  get isCordoned() {
    return this.#cordonedAt !== undefined;
  }

  setCordon(isCordoned) {
    this.#cordonedAt = isCordoned ? performance.now() : undefined;
    this.setKubelet(this.cluster.kubelet);
  }

  setKubelet(state) {
    this.cluster.kubelet = state;
    if (this.installer === 'etcdadm' || state === 'standalone') return;
    if (!kubeletCredential(this.node.files)) this.node.writers.host.forget();
    const specs = {
      registering: false,
      uninitialised: { providerID: undefined, taints: [providerTaint] },
      initialised: { unschedulable: this.isCordoned },
    };
    this.node.joinKubelet(specs[state]);
  }

  /** A new attempt may repeat a refused change at once. */
  forgetRefusals() {
    this.#refusedAt = {};
  }

  /** The answer is made when the call arrives, and is as old as it can be when it comes back. */
  async call(source, answer, { signal, timeout = Infinity } = {}) {
    const latency = this.latencies[source] ?? usualLatency;
    signal?.throwIfAborted();
    const outcome = await Promise.resolve()
      .then(answer)
      .catch((error) => error);
    const isLost = outcome instanceof SlowAnswerError || latency >= timeout;
    await sleep(isLost ? timeout : latency, undefined, { signal });
    if (isLost) throw new SlowAnswerError('no answer in time');
    if (outcome instanceof Error) throw outcome;
    return outcome;
  }

  #connect({ network, run, disk, ...system }) {
    const moveAside = disk.moveAside.bind(disk);
    disk.moveAside = (path, stem) => {
      this.#checkMove(path);
      return moveAside(path, stem);
    };
    const lateNetwork = {
      ...network,
      request: (sent) => this.#request(sent, network),
      tryConnect: (_url, signal, from) =>
        this.call('connect', () => from ?? address, { signal, timeout: 1500 }).catch(() => undefined),
    };
    const lateRun = (program, args, options) => this.#run(program, args, options, run);
    const machine = openMachine({ ...system, disk, network: lateNetwork, run: lateRun }, this.node.stop.signal);
    Object.assign(this.node, machine);
  }

  #request(sent, network) {
    const url = new URL(sent.url);
    const limits = { signal: sent.signal, timeout: sent.timeout ?? apiTimeout };
    if (url.port !== '2379') return this.call('api', () => network.request(sent), limits);
    const verb = url.pathname.split('/').at(-1);
    if (['add', 'promote', 'remove'].includes(verb)) {
      return this.call('change', () => this.#change({ kind: verb, id: sent.body.ID }), limits);
    }
    const member = url.hostname === address ? 'learner' : 'voter';
    return this.call(verb === 'list' ? 'list' : member, () => this.#read(url, sent.body, verb === 'list'), limits);
  }

  #read(url, body, isList) {
    const { cluster, sight } = this;
    const { etcd } = this.node;
    if (isList && sight === 'silent') throw new Error('connect ECONNREFUSED');
    const lags = isList && typeof sight === 'number';
    etcd.members = lags ? (cluster.history.at(-1 - sight) ?? cluster.history[0]) : cluster.members;
    etcd.hasQuorum = cluster.hasQuorum && !lags;
    etcd.troubles[address] = cluster.running ? undefined : 'down';
    return etcd.answer(url, body);
  }

  #change(request) {
    const { cluster, fate } = this;
    const { kind } = request;
    const time = performance.now();
    cluster.must(time - (this.#refusedAt[kind] ?? -Infinity) >= 1000, 'a refused change was repeated at once');
    const isLongCordoned = time - this.#cordonedAt > longestUnseenCordon;
    cluster.must(kind === 'remove' || !isLongCordoned, 'a cordoned Node was to get a member or a vote');
    cluster.must(kind !== 'add' || !cluster.atOurAddress || cluster.ours, 'a second member was asked for');
    cluster.must(kind !== 'add' || !cluster.data, 'a learner was added over old data');
    this.#refusedAt = fate === 'refused' ? { [kind]: time } : {};
    return cluster.send(request, fate);
  }

  #run(program, args, options, run) {
    const { cluster } = this;
    const asFake = () => run(program, args, options);
    if (args[1] === '--skip-phases') return this.kubeadm.start(options.signal);
    if (program.endsWith('etcdadm')) {
      cluster.must(!cluster.data && !cluster.manifest, 'etcdadm wiped data');
      this.node.etcd.members = cluster.members;
    }
    if (!program.endsWith('apiclient')) return asFake();
    if (options.input?.includes('"enabled":false')) {
      cluster.must(!cluster.running || cluster.member(cluster.running).isLearner, 'a running voter was stopped');
      cluster.stopEtcd();
    }
    return this.call('host', asFake, options);
  }

  #checkMove(path) {
    const { cluster } = this;
    if (path.endsWith('etcd.yaml')) return cluster.must(!cluster.ours?.name, "a listed member's manifest was moved");
    cluster.must(cluster.data.clusterId === clusterId, "another cluster's data was moved");
    cluster.must(!cluster.member(cluster.data.memberId), "a listed member's data was moved");
    cluster.must(!cluster.manifest, 'data was moved from under a pod');
    cluster.data = undefined;
  }
}
