import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import { type Cluster, diagnosisOf, type Limits, visit } from '../access/cluster.ts';
import type { Target } from '../access/target.ts';
import { listHealthChecks, listMachines, type MachineNodes, machineNodesOf } from '../cluster-api.ts';
import { viewEtcd } from '../etcd-view.ts';
import { asTarget, listWorkloads, severalAtOnce } from '../fleet.ts';
import { lookAtNodes, type Unseen } from './look.ts';
import { type WaitingMachine, waitingMachines } from './machines.ts';
import { type NodeRow, nodeRows } from './rows.ts';

export type NodesReport = {
  cluster: string;
  /** The cluster answered, and no node is stuck. */
  ok: boolean;
  nodes: NodeRow[];
  unseen: Unseen[];
  /** Why the cluster's Nodes could not be listed. */
  problem?: Diagnosis;
};

export async function reportNodes(
  target: Target,
  limits: Limits,
  machines?: WaitingMachine[],
  machineNodes?: MachineNodes,
): Promise<NodesReport> {
  const { rows, unseen } = await visit(target, limits, (cluster) =>
    lookAtNodes(cluster, { machines, etcdView: viewEtcd(cluster, machineNodes) }),
  );
  return { cluster: target.name, ok: !rows.some(({ diagnosis }) => diagnosis), nodes: rows, unseen };
}

/** The Machines that wait for a Node are known even of a cluster that does not answer. */
export function unreadCluster(cluster: string, error: unknown, machines?: WaitingMachine[]): NodesReport {
  const nodes = nodeRows({ nodes: [], pods: [], time: Date.now() }, new Map(), machines);
  return { cluster, ok: false, nodes, unseen: [], problem: diagnosisOf(error) };
}

export async function reportFleetNodes(
  management: Target,
  limits: Limits,
  onProgress: (done: number, total: number) => void,
): Promise<NodesReport[]> {
  const [workloads, inventory] = await visit(management, limits, (cluster) =>
    Promise.all([listWorkloads(cluster), readInventory(cluster)]),
  );
  let done = 0;
  return severalAtOnce(workloads, async (workload) => {
    const machines = waitingMachines(workload.object, inventory.machines, inventory.checks);
    const machineNodes = machineNodesOf(workload.object, inventory.machines);
    const report = await asTarget(workload, (target) => reportNodes(target, limits, machines, machineNodes)).catch(
      (error: unknown) => unreadCluster(workload.name, error, machines),
    );
    onProgress(++done, workloads.length);
    return { ...report, unseen: [...report.unseen, ...inventory.unseen] };
  });
}

async function readInventory(management: Cluster) {
  try {
    const [machines, checks] = await Promise.all([listMachines(management), listHealthChecks(management)]);
    return { machines, checks, unseen: [] };
  } catch (error) {
    return { machines: [], checks: [], unseen: [{ subject: 'Machines', cause: diagnosisOf(error) }] };
  }
}
