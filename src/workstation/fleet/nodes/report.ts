import type { DiagnosisId } from '../../../diagnoses/catalogue/index.ts';
import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import { wasAsked } from '../../../etcd/health/problems.ts';
import { type Cluster, diagnosisOf } from '../../reach/cluster.ts';
import type { Inventory } from '../../reach/cluster-api.ts';
import { readClusterEtcd } from '../../reach/etcd.ts';
import { listNodes, listOurEvents, listStaticPods } from '../../reach/objects.ts';
import { reportsInEvents } from '../../reach/reports.ts';
import type { Reporter } from '../../reach/workloads.ts';
import { type WaitingMachine, waitingMachines } from './machines.ts';
import { type NodeRow, nodeRows, withMemberFault } from './rows.ts';
import type { ClusterSnapshot } from './snapshot.ts';

/** A part of the cluster that could not be read. The rows are made without it. */
type Unseen = { subject: string; cause: Diagnosis };

/** `joins` say only how far each join is, for `preflight`. `rows` also have the faults of etcd's members. */
type NodesLook = { snapshot: ClusterSnapshot; joins: NodeRow[]; rows: NodeRow[]; unseen: Unseen[] };

export async function lookAtNodes(
  cluster: Cluster,
  etcdView = readClusterEtcd(cluster),
  machines: WaitingMachine[] = [],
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
  /** The cluster answered, no node is stuck, and no look at etcd has failed. */
  ok: boolean;
  nodes: NodeRow[];
  unseen: Unseen[];
  /** Why the cluster's Nodes could not be listed. */
  problem?: Diagnosis;
};

/** With these, etcd can never be seen from here, so they say nothing of its health today. */
const lastingBars: DiagnosisId[] = ['too-few-rights', 'etcd-auth-enabled', 'etcd-not-found'];

function isFailedLookAtEtcd({ subject, cause }: Unseen): boolean {
  return subject.startsWith('etcd') && !lastingBars.includes(cause.id);
}

export const nodesReporter: Reporter<NodesReport> = {
  async read(cluster, inventory) {
    const etcdView = readClusterEtcd(cluster, inventory?.machines);
    const { rows, unseen } = await lookAtNodes(cluster, etcdView, inventory && waitingMachines(inventory));
    const ok = !rows.some(({ diagnosis }) => diagnosis) && !unseen.some(isFailedLookAtEtcd);
    return { cluster: cluster.name, ok, nodes: rows, unseen: [...unseen, ...unseenIn(inventory)] };
  },
  unread(cluster, problem, inventory) {
    // The Machines that wait for a Node are known even of a cluster that does not answer.
    const nodes = nodeRows(
      { nodes: [], pods: [], time: Date.now() },
      new Map(),
      inventory && waitingMachines(inventory),
    );
    return { cluster, ok: false, nodes, unseen: unseenIn(inventory), problem };
  },
};

function unseenIn(inventory?: Inventory): Unseen[] {
  return inventory?.problem ? [{ subject: 'Machines', cause: inventory.problem }] : [];
}
