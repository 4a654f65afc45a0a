import { unless } from '../cluster/cluster-api.ts';
import type { Lab } from '../lab.ts';
import type { LabNode } from '../node.ts';
import { release } from '../parts/kubernetes.ts';
import { Hopeless } from '../until.ts';
import { readBootstrapData } from './bootstrap-data.ts';
import { etcdRelease } from './etcd.ts';
import { repeat } from './repeat.ts';
import type { Machine, Metadata, Resources } from './resources.ts';

const FINALIZER = 'infrastructure.cluster.x-k8s.io/lab-machine';
const POLL_MS = 400;

/** What a LabMachineTemplate chooses, as a virtual machine's template would. */
export interface MachineImage {
  /** A minor version. */
  kube: string;
  /** A folder with etcd and etcdctl. */
  etcd: string;
}

interface LabMachine {
  metadata: Metadata;
  spec: MachineImage;
}

export interface MachineHooks {
  /** The node has booted, and its host container starts next. */
  beforeStart: (node: LabNode) => Promise<unknown>;
  /** The node is about to lose its power. */
  beforeDeletion?: (node: LabNode) => void;
}

/** The lab as an infrastructure provider: it boots a node for each LabMachine, and ends it when that is deleted. */
export class Infrastructure {
  readonly #lab: Lab;
  readonly #resources: Resources;
  readonly #hooks: MachineHooks;
  /** By the name of their LabMachine. */
  readonly #boots = new Map<string, Promise<LabNode>>();
  readonly #deletions = new Set<string>();
  #failure?: Error;

  constructor(lab: Lab, resources: Resources, hooks: MachineHooks, signal: AbortSignal) {
    this.#lab = lab;
    this.#resources = resources;
    this.#hooks = hooks;
    const report = (error: Error) => lab.log(`could not list the machines: ${error.message}`);
    // The API server answers 429 while it fills the cache of a new CRD.
    void repeat(() => this.#reconcile().catch(unless(429)), POLL_MS, signal, report);
  }

  /** Ends any `until` at once if a machine could not be made or deleted. */
  assertWorking(): void {
    if (this.#failure) throw new Hopeless(this.#failure.message, { cause: this.#failure });
  }

  async #reconcile(): Promise<void> {
    const fail = (error: Error) => (this.#failure ??= error);
    for (const labMachine of await this.#resources.list<LabMachine>('LabMachine')) {
      const { name, deletionTimestamp } = labMachine.metadata;
      if (deletionTimestamp && !this.#deletions.has(name)) {
        this.#deletions.add(name);
        this.#delete(name).catch(fail);
      }
      if (deletionTimestamp || this.#boots.has(name)) continue;

      const machines = await this.#resources.list<Machine>('Machine');
      const owner = machines.find(({ spec }) => spec.infrastructureRef.name === name);
      const secretName = owner?.spec.bootstrap.dataSecretName;
      if (!secretName) continue;
      const boot = this.#boot(labMachine, secretName);
      this.#boots.set(name, boot);
      boot.catch(fail);
    }
  }

  async #boot({ metadata: { name }, spec }: LabMachine, secretName: string): Promise<LabNode> {
    await this.#resources.patch('LabMachine', name, { metadata: { finalizers: [FINALIZER] } });
    const secret = await this.#resources.get<{ data: { value: string } }>('Secret', secretName);
    const { settings, role, token } = readBootstrapData(Buffer.from(secret.data.value, 'base64').toString());
    const node = await this.#lab.addNode({
      role,
      token,
      name: settings.network?.hostname,
      wholeUserData: settings,
      release: await release(spec.kube),
      etcdRelease: await etcdRelease(spec.etcd),
    });
    await this.#resources.patch('LabMachine', name, {
      spec: { providerID: node.providerId },
      status: { initialization: { provisioned: true }, addresses: [{ type: 'ExternalIP', address: node.address }] },
    });
    await this.#hooks.beforeStart(node);
    return node.start();
  }

  /** The machine loses its power with no shutdown, as vSphere's provider does it by default. */
  async #delete(name: string): Promise<void> {
    const node = await this.#boots.get(name);
    if (!node) return;
    this.#hooks.beforeDeletion?.(node);
    await node.destroy();
    this.#lab.log(`${node.name} deleted`);
    await this.#resources.patch('LabMachine', name, { metadata: { finalizers: [] } });
  }
}
