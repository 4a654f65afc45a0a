import { join } from 'node:path';
import type { KubeNode, Member } from './cluster/clients.ts';
import { announceVersion, deleteToken, newToken, registerToken, unless } from './cluster/cluster-api.ts';
import { Controller } from './cluster/controller.ts';
import { clientUrl, Etcd } from './cluster/etcd.ts';
import { type CertificateOptions, issue, type Pair, type Pki } from './cluster/pki.ts';
import type { Role } from './cluster/user-data.ts';
import { LAB_FOLDER } from './machine/sandbox.ts';
import type { LabNode } from './node.ts';
import type { ImageChoice, LabOptions, NodeOptions } from './options.ts';
import { DEFAULT_KUBE, type Release, release } from './parts/kubernetes.ts';
import { provision } from './provision.ts';
import { type EtcdRelease, etcdRelease } from './real/etcd.ts';
import type { Registry, RegistryOptions } from './registry/registry.ts';
import { ETCDCTL_TLS, KUBECONFIG, openSite, type Site } from './site.ts';
import { CloudProvider } from './stand-ins/cloud-provider.ts';
import { until } from './until.ts';

const NAME_STEMS: Record<Role, string> = {
  init: 'cp',
  'control-plane': 'cp',
  worker: 'worker',
  'etcd-init': 'etcd',
  'etcd-join': 'etcd',
};

/** One cluster's worth of machines, in namespaces of their own. */
export class Lab {
  /** Every node so far, destroyed ones too. */
  readonly nodes: LabNode[] = [];
  /** Strings that no log may hold, besides the keys and tokens that the lab knows of. */
  readonly secrets: string[] = [];
  readonly site: Site;
  readonly pki: Pki;
  /** The cluster endpoint's address. Its port is 6443. */
  readonly endpoint: string;
  readonly etcd: Etcd;
  readonly cloudProvider: CloudProvider;
  readonly controller: Controller;
  readonly log: (line: string) => void;
  /** The cluster's version, which new nodes get. */
  release: Release;
  /** The etcd that new nodes get. */
  etcdRelease: EtcdRelease;
  readonly #stems: string[] = [];

  static async open(options: LabOptions = {}): Promise<Lab> {
    const site = await openSite(options);
    try {
      return new Lab(site, await release(options.binaries ? `${options.binaries}/` : (options.kube ?? DEFAULT_KUBE)));
    } catch (error) {
      await site.sandbox.close();
      throw error;
    }
  }

  private constructor(site: Site, version: Release) {
    this.site = site;
    this.release = version;
    this.etcdRelease = site.etcdRelease;
    this.pki = site.pki;
    this.log = site.log;
    this.endpoint = site.network.endpoint;
    this.etcd = new Etcd(site.clients, () => this.#etcdAddresses());
    this.cloudProvider = new CloudProvider(site.clients, ({ status }) => {
      const owner = this.nodes.find(({ machine }) => machine.machineId === status.nodeInfo.machineID);
      return owner?.providerId;
    });
    this.cloudProvider.resume();
    this.controller = new Controller(site.clients, this.etcd, site.options.controller ?? 'usual', site.log);
  }

  /** Boots a machine, a joining control plane by default. Its container waits for `start()`. */
  async addNode(given: NodeOptions = {}): Promise<LabNode> {
    const defaults = this.site.options.nodes;
    const options = { ...defaults, ...given, settings: { ...defaults?.settings, ...given.settings } };
    const { role = 'control-plane' } = options;
    const stem = NAME_STEMS[role];
    const serial = this.#stems.push(stem);
    const name = options.name ?? `${stem}-${this.#stems.filter((other) => other === stem).length}`;
    // An etcd node that is still joining is not yet among the endpoints.
    const members = this.#externalEtcd().filter((node) => node.machine.isOn && !node.enabled());
    const externalEtcd = members.map((node) => clientUrl(node.address));
    const facts = {
      release: options.release ?? this.release,
      etcdRelease: options.etcdRelease ?? this.etcdRelease,
      endpoint: this.endpoint,
      ipv6: this.site.network.ipv6,
      externalEtcd,
    };

    const node = await provision(this.site, facts, { ...options, role, name, serial });
    this.nodes.push(node);
    if (stem === 'cp' && externalEtcd.length === 0) this.controller.addMachine(node.providerId);
    const began = Date.now();
    const needsToken = !options.token && (role === 'control-plane' || role === 'worker');
    await Promise.all([node.powerOn(), needsToken && registerToken(this.site.clients, node.token)]);
    this.log(`${name} booted at ${node.address} in ${((Date.now() - began) / 1000).toFixed(1)} s`);
    return node;
  }

  init = (options?: NodeOptions) => this.#bootstrap('init', options);
  joinControlPlane = (options?: NodeOptions) => this.#bootstrap('control-plane', options);
  joinWorker = (options?: NodeOptions) => this.#bootstrap('worker', options);
  /** Control planes that come after this use the external etcd. */
  initEtcd = (options?: NodeOptions) => this.#bootstrap('etcd-init', options);
  joinEtcd = (options?: NodeOptions) => this.#bootstrap('etcd-join', options);

  /** Deletes a machine as Cluster API does. Only a Node with its providerID leads it to the machine's member. */
  async retire(node: LabNode): Promise<void> {
    const changeNode = (isOwn: (kubeNode: KubeNode) => boolean, method: string, body?: object) =>
      until(`${method} of the Node of ${node.name} succeeds`, async () => {
        const name = (await this.kubeNodes()).find(isOwn)?.metadata.name;
        return !name || this.api(method, `/api/v1/nodes/${name}`, body).catch(unless(404));
      });
    await changeNode(({ spec }) => spec.providerID === node.providerId, 'PATCH', { spec: { unschedulable: true } });
    await this.controller.beforeDeletion(node.providerId);
    await node.destroy();
    await changeNode(({ status }) => status.nodeInfo.machineID === node.machine.machineId, 'DELETE');
    await this.controller.afterDeletion(node.providerId);
    this.log(`${node.name} retired`);
  }

  /** Begins a rolling upgrade: nodes added from now on have this version, and the etcd in this folder. */
  async upgrade(kube: string, etcd = process.env.ETCD_NEXT): Promise<void> {
    this.release = await release(kube);
    if (etcd) this.etcdRelease = await etcdRelease(etcd);
    await announceVersion(this.site.clients, this.release, this.etcdRelease);
  }

  async createToken(): Promise<string> {
    const token = newToken();
    this.secrets.push(token.slice(7));
    await registerToken(this.site.clients, token);
    return token;
  }

  deleteToken(token: string): Promise<void> {
    return deleteToken(this.site.clients, token);
  }

  /** A value for a node's `source`: by default, the image that the lab's nodes get. */
  imageSource(choice: ImageChoice = this.site.options.nodes ?? {}): Promise<string> {
    return this.site.registry.source(choice, this.release);
  }

  /** Starts an empty registry. Only the nodes that boot after this know its name and trust it. */
  startRegistry(options: RegistryOptions = {}): Promise<Registry> {
    if (options.login) this.secrets.push(options.login.password);
    return this.site.registries.start(options);
  }

  /** An address on the nodes' network. Nodes get theirs from 11 up. */
  address(host: number): string {
    return this.site.network.address(host);
  }

  issue(options: CertificateOptions): Promise<Pair> {
    return issue(this.site.sandbox.outside(LAB_FOLDER), options);
  }

  /** A Kubernetes request as an administrator. Unlike `kubectl`, it is cheap enough to poll. */
  api<T>(method: string, path: string, body?: object): Promise<T> {
    return this.site.clients.api<T>(method, path, body);
  }

  async kubeNodes(): Promise<KubeNode[]> {
    return (await this.api<{ items: KubeNode[] }>('GET', '/api/v1/nodes')).items;
  }

  async kubeNode(name: string): Promise<KubeNode | undefined> {
    return (await this.kubeNodes()).find(({ metadata }) => metadata.name === name);
  }

  members(): Promise<Member[]> {
    return this.etcd.members();
  }

  /** The command line of a real client, to be run in the sandbox. etcdctl asks the oldest member that is on. */
  clientCommand(client: 'kubectl' | 'etcdctl', args: string[]): string[] {
    if (client === 'kubectl') {
      return ['env', `KUBECONFIG=${KUBECONFIG}`, `HOME=${LAB_FOLDER}`, join(this.release.folder, 'kubectl'), ...args];
    }
    const given = args.some((arg) => arg.startsWith('--endpoints'));
    const endpoints = given ? [] : [`--endpoints=${clientUrl(this.#etcdAddresses()[0] ?? this.endpoint)}`];
    return [join(this.etcdRelease.folder, 'etcdctl'), ...ETCDCTL_TLS, ...endpoints, ...args];
  }

  async kubectl(...args: string[]): Promise<string> {
    return (await this.site.sandbox.run(this.clientCommand('kubectl', args))).stdout;
  }

  async etcdctl(...args: string[]): Promise<string> {
    return (await this.site.sandbox.run(this.clientCommand('etcdctl', args))).stdout;
  }

  async close(): Promise<void> {
    this.cloudProvider.pause();
    this.controller.close();
    await this.site.sandbox.close();
  }

  async #bootstrap(role: Role, options?: NodeOptions): Promise<LabNode> {
    const node = await this.addNode({ ...options, role });
    await node.start();
    return node.finished();
  }

  #externalEtcd(): LabNode[] {
    return this.nodes.filter(({ role }) => NAME_STEMS[role] === 'etcd');
  }

  #etcdAddresses(): string[] {
    const external = this.#externalEtcd();
    const holders = external.length > 0 ? external : this.nodes.filter(({ role }) => role !== 'worker');
    const on = holders.filter(({ machine, startedAt }) => machine.isOn && startedAt > 0);
    return on.sort((a, b) => a.startedAt - b.startedAt).map(({ address }) => address);
  }
}
