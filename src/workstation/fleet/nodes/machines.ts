import * as z from 'zod';
import { unlessThrows } from '../../../system/errors.ts';
import { parseDuration } from '../../../system/units.ts';
import {
  addressesOf,
  type CapiCluster,
  type CapiMachine,
  type HealthCheck,
  type Inventory,
  roleOf,
} from '../../reach/cluster-api.ts';
import { type ClusterNode, type Condition, conditionOf } from '../../reach/objects.ts';
import { selects } from '../../reach/selectors.ts';

/** What Cluster API has in store for a Machine that has no Node yet, or is unhealthy. */
export type Outlook = {
  name: string;
  role: 'control-plane' | 'worker' | 'etcd';
  phase: string;
  createdAt: string;
  /** A MachineHealthCheck has it replaced at the `deadline`, or `none` says why none will. */
  healthCheck: (Verdict & { name: string; mayRemediate: boolean }) | { none: string };
  /** Why its owner has not deleted it, although it has failed its health check. */
  heldBack?: string;
  /** The Machine that it replaces, and how many replacements in a row have failed before it. */
  replaces?: { machine: string; retryCount: number };
};

/** `because` is missing for the startup timeout. */
type Verdict = { deadline: string; because?: string };

/** A Machine, with what tells which machine it stands for. */
export type ManagedMachine = Pick<Outlook, 'name' | 'role' | 'createdAt'> & {
  /** Its own name, and its host's. */
  names: string[];
  addresses: string[];
  nodeName?: string;
  /** False also if the Nodes could not be listed. */
  hasLostNode: boolean;
  providerId?: string;
  version?: string;
  os?: string;
  outlook?: Outlook;
};

const prefix = 'cluster.x-k8s.io';
const defaultStartupTimeout = 10 * 60_000;
const replacedSchema = z.object({ machine: z.string(), retryCount: z.number() });

/** `nodes` is missing if they could not be listed. */
export function managedMachines(inventory: Inventory, nodes?: ClusterNode[]): ManagedMachine[] {
  const nodesByName = nodes && new Map(nodes.map((node) => [node.metadata.name, node]));
  return inventory.machines.map((machine) => {
    const { metadata, spec, status } = machine;
    const hostnames = status.addresses?.filter(({ type }) => type === 'Hostname' || type === 'InternalDNS') ?? [];
    return {
      name: metadata.name,
      role: roleOf(machine),
      createdAt: metadata.creationTimestamp,
      names: [metadata.name, ...hostnames.map(({ address }) => address)],
      addresses: addressesOf(machine),
      nodeName: status.nodeRef?.name,
      hasLostNode: Boolean(status.nodeRef && nodesByName && !nodesByName.has(status.nodeRef.name)),
      providerId: spec.providerID,
      version: spec.version,
      os: status.nodeInfo?.osImage,
      outlook: outlookOf(machine, inventory, nodesByName),
    };
  });
}

type Nodes = Map<string, ClusterNode> | undefined;

function outlookOf(machine: CapiMachine, inventory: Inventory, nodes: Nodes): Outlook | undefined {
  const { metadata, status } = machine;
  const healthCheck = healthCheckOf(machine, inventory, nodes);
  const isAtRisk = 'deadline' in healthCheck && roleOf(machine) !== 'etcd';
  if (!isWaiting(machine) && !isAtRisk && !metadata.deletionTimestamp) return undefined;
  const remediated = conditionOf(machine, 'OwnerRemediated');
  const replaced = metadata.annotations[`controlplane.${prefix}/remediation-for`];
  return {
    name: metadata.name,
    role: roleOf(machine),
    phase: status.phase,
    createdAt: metadata.creationTimestamp,
    healthCheck,
    heldBack: (remediated?.status === 'False' && !metadata.deletionTimestamp && remediated.message) || undefined,
    replaces: replaced ? unlessThrows(() => replacedSchema.parse(JSON.parse(replaced))) : undefined,
  };
}

/** An etcd machine never gets a Node, so it counts only until it runs. */
function isWaiting(machine: CapiMachine): boolean {
  const { nodeRef, phase } = machine.status;
  return roleOf(machine) === 'etcd' ? phase !== 'Running' : !nodeRef;
}

/** Follows `needsRemediation` in Cluster API's MachineHealthCheck controller. */
function healthCheckOf(machine: CapiMachine, { cluster, checks }: Inventory, nodes: Nodes): Outlook['healthCheck'] {
  const exemption = exemptionOf(machine, cluster);
  if (exemption) return { none: exemption };
  const active = checks.filter((check) => selects(check.spec.selector, machine.metadata.labels) && !isPaused(check));
  const verdicts = active.flatMap((check) => {
    const mayRemediate = conditionOf(check, 'RemediationAllowed')?.status !== 'False';
    const found = verdictsOf(check, machine, cluster, nodes);
    return found.map((verdict) => ({ name: check.metadata.name, ...verdict, mayRemediate }));
  });
  const [earliest] = verdicts.toSorted((a, b) => Date.parse(a.deadline) - Date.parse(b.deadline));
  return earliest ?? { none: 'none that is active and has a startup timeout selects it' };
}

function verdictsOf(check: HealthCheck, machine: CapiMachine, cluster: CapiCluster, nodes: Nodes): Verdict[] {
  const { metadata, status } = machine;
  const atOnce = (because: string): Verdict[] => [{ deadline: metadata.creationTimestamp, because }];
  if (`${prefix}/remediate-machine` in metadata.annotations) return atOnce('an annotation asks for that');
  const { checks, unhealthyConditions } = check.spec;
  const ofMachine = unhealthy('Machine', status.conditions, checks?.unhealthyMachineConditions);
  if (!status.nodeRef) {
    const timeout = startupTimeout(check);
    const deadline = new Date(startOfWait(machine, cluster) + timeout).toISOString();
    return timeout > 0 ? [...ofMachine, { deadline }] : ofMachine;
  }
  const node = nodes?.get(status.nodeRef.name);
  if (!node) return nodes ? atOnce('its Node has been deleted') : ofMachine;
  const rules = checks?.unhealthyNodeConditions ?? unhealthyConditions;
  return [...ofMachine, ...unhealthy('Node', node.status.conditions, rules)];
}

function unhealthy(kind: string, conditions: Condition[], rules: HealthCheck['spec']['unhealthyConditions'] = []) {
  return rules.flatMap(({ type, status, timeout = '', timeoutSeconds = 0 }): Verdict[] => {
    const since = conditions.find((one) => one.type === type && one.status === status)?.lastTransitionTime;
    if (!since) return [];
    const deadline = new Date(Date.parse(since) + (parseDuration(timeout) ?? timeoutSeconds * 1000));
    return [{ deadline: deadline.toISOString(), because: `its ${kind} has ${type}=${status}` }];
  });
}

function startOfWait(machine: CapiMachine, cluster: CapiCluster): number {
  const milestones = [
    conditionOf(cluster, 'ControlPlaneInitialized'),
    conditionOf(cluster, 'InfrastructureReady'),
    conditionOf(machine, 'InfrastructureReady'),
  ];
  const reached = milestones.flatMap(
    (milestone) => (milestone?.status === 'True' && milestone.lastTransitionTime) || [],
  );
  return Math.max(...[machine.metadata.creationTimestamp, ...reached].map(Date.parse));
}

function exemptionOf(machine: CapiMachine, cluster: CapiCluster): string | undefined {
  const has = (type: string): boolean => conditionOf(cluster, type)?.status === 'True';
  if (machine.metadata.deletionTimestamp) return 'it is being deleted already';
  if (cluster.spec.paused || isPaused(cluster)) return 'the cluster is paused';
  if (isPaused(machine) || `${prefix}/skip-remediation` in machine.metadata.annotations) {
    return 'an annotation exempts it';
  }
  if (!has('InfrastructureReady')) return "the cluster's infrastructure is not ready";
  const awaitsControlPlane = roleOf(machine) !== 'control-plane' && !has('ControlPlaneInitialized');
  return awaitsControlPlane ? 'the control plane is not initialised' : undefined;
}

function isPaused({ metadata }: CapiMachine | CapiCluster | HealthCheck): boolean {
  return `${prefix}/paused` in metadata.annotations;
}

function startupTimeout({ spec }: HealthCheck): number {
  const seconds = spec.checks?.nodeStartupTimeoutSeconds;
  if (seconds !== undefined) return seconds * 1000;
  return parseDuration(spec.nodeStartupTimeout ?? '') ?? defaultStartupTimeout;
}
