import { parseDuration } from '../../../system/units.ts';
import {
  type CapiCluster,
  type CapiMachine,
  type HealthCheck,
  type Inventory,
  roleOf,
} from '../../reach/cluster-api.ts';
import { conditionOf } from '../../reach/objects.ts';

/** A Machine that has no Node. A MachineHealthCheck replaces it at the `deadline`, or `none` says why none will. */
export type WaitingMachine = {
  name: string;
  role: 'control-plane' | 'worker' | 'etcd';
  phase: string;
  createdAt: string;
  healthCheck: { name: string; deadline: string; mayRemediate: boolean } | { none: string };
};

const prefix = 'cluster.x-k8s.io';
const defaultStartupTimeout = 10 * 60_000;

export function waitingMachines({ cluster, machines, checks }: Inventory): WaitingMachine[] {
  return machines.filter(isWaiting).map((machine) => ({
    name: machine.metadata.name,
    role: roleOf(machine),
    phase: machine.status.phase,
    createdAt: machine.metadata.creationTimestamp,
    healthCheck: healthCheckOf(machine, cluster, checks),
  }));
}

/** An etcd machine never gets a Node, so it counts only until it runs. */
function isWaiting(machine: CapiMachine): boolean {
  const { nodeRef, phase } = machine.status;
  return roleOf(machine) === 'etcd' ? phase !== 'Running' : !nodeRef;
}

/** Follows `needsRemediation` in Cluster API's MachineHealthCheck controller. */
function healthCheckOf(
  machine: CapiMachine,
  cluster: CapiCluster,
  checks: HealthCheck[],
): WaitingMachine['healthCheck'] {
  const exemption = exemptionOf(machine, cluster);
  if (exemption) return { none: exemption };
  const active = checks.filter((check) => selects(check, machine) && !isPaused(check) && startupTimeout(check) > 0);
  const [strictest] = active.sort((a, b) => startupTimeout(a) - startupTimeout(b));
  if (!strictest) return { none: 'none that is active and has a startup timeout selects it' };

  const milestones = [
    conditionOf(cluster, 'ControlPlaneInitialized'),
    conditionOf(cluster, 'InfrastructureReady'),
    conditionOf(machine, 'InfrastructureReady'),
  ];
  const reached = milestones.flatMap(
    (milestone) => (milestone?.status === 'True' && milestone.lastTransitionTime) || [],
  );
  const start = Math.max(...[machine.metadata.creationTimestamp, ...reached].map(Date.parse));
  return {
    name: strictest.metadata.name,
    deadline: new Date(start + startupTimeout(strictest)).toISOString(),
    mayRemediate: conditionOf(strictest, 'RemediationAllowed')?.status !== 'False',
  };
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

function selects({ spec: { selector } }: HealthCheck, { metadata: { labels } }: CapiMachine): boolean {
  const hasLabels = Object.entries(selector.matchLabels).every(([key, value]) => labels[key] === value);
  const meetsExpressions = selector.matchExpressions.every(({ key, operator, values }) => {
    const isListed = values.some((value) => labels[key] === value);
    const outcomes: Record<string, boolean> = {
      In: isListed,
      NotIn: !isListed,
      Exists: key in labels,
      DoesNotExist: !(key in labels),
    };
    return outcomes[operator];
  });
  return hasLabels && meetsExpressions;
}
