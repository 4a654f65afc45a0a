import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import { wasAsked } from '../../../etcd/health/problems.ts';
import { type Cluster, diagnosisOf, type Limits, visit } from '../../reach/cluster.ts';
import { listHealthChecks, listMachines, type MachineNodes, machineNodesOf } from '../../reach/cluster-api.ts';
import { type ClusterEtcd, readClusterEtcd } from '../../reach/etcd.ts';
import { listNodes, listOurEvents, listStaticPods } from '../../reach/objects.ts';
import { reportsInEvents } from '../../reach/reports.ts';
import type { Target } from '../../reach/target.ts';
import { asTarget, listWorkloads, severalAtOnce } from '../../reach/workloads.ts';
import { type WaitingMachine, waitingMachines } from './machines.ts';
import { withMemberFault } from './member-faults.ts';
import { type NodeRow, nodeRows } from './rows.ts';
import type { ClusterSnapshot } from './snapshot.ts';

/** A part of the cluster that could not be read. The rows are made without it. */
export type Unseen = { subject: string; cause: Diagnosis };

/** `rows` are the `joins` with the faults of their members, for which `preflight` has checks of their own. */
export type NodesLook = { snapshot: ClusterSnapshot; joins: NodeRow[]; rows: NodeRow[]; unseen: Unseen[] };

export async function lookAtNodes(
  cluster: Cluster,
  {
    machines,
    etcdView = readClusterEtcd(cluster),
  }: { machines?: WaitingMachine[]; etcdView?: Promise<ClusterEtcd> } = {},
): Promise<NodesLook> {
  const unseen: Unseen[] = [];
  const doWithout = (subject: string) => (error: unknown) => void unseen.push({ subject, cause: diagnosisOf(error) });
  const [nodes, pods, etcd, events] = await Promise.all([
    listNodes(cluster),
    listStaticPods(cluster),
    etcdView.catch(doWithout("etcd's members")),
    listOurEvents(cluster).catch(doWithout('Events')),
  ]);
  const unasked =
    etcd?.kind === 'stacked' ? etcd.health.members.filter((member) => !wasAsked(etcd.health, member)) : [];
  for (const member of unasked)
    doWithout(`etcd's member ${member.id}`)(new Error('It could not be asked: etcdctl was killed or did not start.'));
  const snapshot = { nodes, pods, etcd, time: Date.now() };
  const joins = nodeRows(snapshot, reportsInEvents(events ?? []), machines);
  return { snapshot, unseen, joins, rows: joins.map((row) => withMemberFault(row, snapshot)) };
}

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
    lookAtNodes(cluster, { machines, etcdView: readClusterEtcd(cluster, machineNodes) }),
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
