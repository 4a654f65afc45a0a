import type { Lab } from '../lab.ts';
import type { LabNode } from '../node.ts';
import { Hopeless, until } from '../until.ts';
import { ClusterSpecs } from './cluster-specs.ts';
import { Infrastructure, type MachineHooks } from './infrastructure.ts';
import { type Management, startManagement } from './management.ts';
import { condition, isControlPlane, type Machine, type Resources } from './resources.ts';

const POLL_MS = 500;
/** Under MachineHealthCheck's ten minutes for a Node, but ample for one machine on a busy computer. */
const MACHINE_TIMEOUT_MS = 300_000;
const REMOVAL_LINE = /Etcd member without a corresponding Machine removed from the cluster/g;

/** A cluster that the real Cluster API runs. A scenario edits its specs, and waits. */
export class ManagedCluster {
  readonly specs: ClusterSpecs;
  readonly resources: Resources;
  readonly #lab: Lab;
  readonly #management: Management;
  readonly #infrastructure: Infrastructure;

  static async start(lab: Lab, hooks: MachineHooks, signal: AbortSignal): Promise<ManagedCluster> {
    const management = await startManagement(lab, process.env.CLUSTER_API ?? '');
    lab.log('the controllers run');
    return new ManagedCluster(lab, management, new Infrastructure(lab, management.resources, hooks, signal));
  }

  private constructor(lab: Lab, management: Management, infrastructure: Infrastructure) {
    this.#lab = lab;
    this.#management = management;
    this.#infrastructure = infrastructure;
    this.resources = management.resources;
    this.specs = new ClusterSpecs(lab, management.resources);
  }

  /** The nodes that are on. */
  nodes(kind: 'control-plane' | 'worker'): LabNode[] {
    const isOfKind = ({ role }: LabNode) => (role === 'worker') === (kind === 'worker');
    return this.#lab.nodes.filter((node) => node.machine.isOn && isOfKind(node));
  }

  /**
   * How often the control-plane controller has logged the removal of a member that had no Machine. It logs one
   * even if the member took its name in the meantime, and so stayed.
   */
  loggedRemovals(): number {
    return this.#management.controlPlaneLog().match(REMOVAL_LINE)?.length ?? 0;
  }

  /** Waits until `probe` accepts the Machines. Gives up at once if a controller exits or a Machine is remediated. */
  until<T>(what: string, probe: (machines: Machine[]) => T | Promise<T>, timeoutMs = MACHINE_TIMEOUT_MS) {
    const look = async () => {
      this.#management.assertRunning();
      this.#infrastructure.assertWorking();
      const machines = await this.resources.list<Machine>('Machine');
      const remediated = machines.find((machine) => condition(machine, 'OwnerRemediated'));
      if (remediated) throw new Hopeless(`MachineHealthCheck asks to remediate ${describe(remediated)}`);
      return probe(machines);
    };
    return until(what, look, timeoutMs, POLL_MS);
  }

  /** Waits until there are just so many Machines of a kind, all of this version, ready, and done bootstrapping. */
  async settled(kind: 'control-plane' | 'worker', count: number, version: string): Promise<void> {
    const isDone = (machine: Machine) =>
      machine.spec.version === version &&
      !machine.metadata.deletionTimestamp &&
      condition(machine, 'Ready')?.status === 'True';
    const probe = (all: Machine[]) => {
      const machines = all.filter((machine) => isControlPlane(machine) === (kind === 'control-plane'));
      if (machines.length !== count || !machines.every(isDone)) throw new Error(machines.map(describe).join('\n'));
      return this.nodes(kind).every((node) => !node.enabled());
    };
    await this.until(`each ${kind} runs ${version}`, probe, count * MACHINE_TIMEOUT_MS);
    this.#lab.log(`each ${kind} runs ${version}`);
  }
}

function describe(machine: Machine): string {
  const { metadata, spec, status } = machine;
  const readiness = condition(machine, 'Ready')?.message ?? '';
  return `${metadata.name} (${spec.version}, ${status?.phase}) ${readiness}`;
}
