import { objectName } from '../../../diagnoses/actions.ts';
import { type Diagnosis, diagnose } from '../../../diagnoses/diagnosis.ts';
import { wasAsked } from '../../../etcd/health/problems.ts';
import { lostQuorum } from '../../../etcd/health/quorum.ts';
import { abortAfter, unlessAborted } from '../../../system/poll.ts';
import { formatDuration } from '../../../system/units.ts';
import { type Cluster, diagnosisOf } from '../../reach/cluster.ts';
import { type Inventory, ownInventory } from '../../reach/cluster-api.ts';
import type { EtcdWays } from '../../reach/etcd/route.ts';
import { readClusterEtcd } from '../../reach/etcd.ts';
import { listNodes, listOurEvents, listStaticPods } from '../../reach/objects.ts';
import { reportsInEvents } from '../../reach/reports.ts';
import type { Reporter } from '../../reach/workloads.ts';
import { type Departed, departedOf } from './departed.ts';
import { managedMachines } from './machines.ts';
import { remember } from './remember.ts';
import { isStuck, type NodeRow, nodeRows, withMemberFault } from './rows.ts';
import { sightingsOf } from './sightings.ts';
import type { ClusterSnapshot } from './snapshot.ts';

/** A part of the cluster that could not be read. The rows are made without it. */
type Unseen = { subject: string; cause: Diagnosis };

/** `joins` say only how far each Kubernetes machine is, for `preflight`. `rows` also have etcd's machines and faults. */
type NodesLook = {
  snapshot: ClusterSnapshot;
  joins: NodeRow[];
  rows: NodeRow[];
  departed: Departed[];
  unseen: Unseen[];
};

export async function lookAtNodes(
  cluster: Cluster,
  etcdView = readClusterEtcd(cluster),
  inventory?: Inventory,
): Promise<NodesLook> {
  const unseen = unseenIn(inventory);
  const doWithout = (subject: string) => (error: unknown) => void unseen.push({ subject, cause: diagnosisOf(error) });
  const [nodes, pods, etcd, events] = await Promise.all([
    listNodes(cluster),
    listStaticPods(cluster),
    etcdView.catch(doWithout("etcd's members")),
    listOurEvents(cluster).catch(doWithout('Events')),
  ]);
  const health = etcd?.health;
  for (const member of health?.members.filter((one) => !wasAsked(health, one)) ?? []) {
    doWithout(`etcd's member ${member.id}`)(new Error('It could not be asked, so nothing is known of its health.'));
  }

  const snapshot = { nodes, pods, etcd, time: Date.now() };
  const machines = inventory?.machines.length ? managedMachines(inventory, nodes) : undefined;
  const { present, orphans } = sightingsOf(snapshot, reportsInEvents(events ?? []), machines);
  const all = nodeRows(snapshot, present);
  remember(cluster, all, present);
  return {
    snapshot,
    joins: all.filter(({ role }) => role !== 'etcd'),
    rows: all.map((row) => withMemberFault(row, snapshot)),
    departed: departedOf(orphans, all, machines !== undefined),
    unseen: unseen.toSorted((a, b) => a.subject.localeCompare(b.subject)),
  };
}

export type NodesReport = {
  cluster: string;
  /** Everything could be read, and no machine is stuck. */
  ok: boolean;
  nodes: NodeRow[];
  departed: Departed[];
  unseen: Unseen[];
  /** Why the cluster's Nodes could not be listed, or that etcd has lost its quorum. */
  problem?: Diagnosis;
  /** In a watch, when the `nodes` of a cluster that no longer answers were last seen. */
  staleSince?: string;
  /** The cluster's name in a management cluster that this kubeconfig does not lead to. Its Machines are there. */
  managedElsewhereAs?: string;
};

/** `ways` lead to an external etcd. */
export function nodesReporter(ways?: EtcdWays): Reporter<NodesReport> {
  return { read: (cluster, inventory) => readNodes(cluster, inventory, ways), unread };
}

async function readNodes(cluster: Cluster, given?: Inventory, ways?: EtcdWays): Promise<NodesReport> {
  const ofMachines: Unseen[] = [];
  const doWithout = (error: unknown) => void ofMachines.push({ subject: 'Machines', cause: diagnosisOf(error) });
  const inventory = given ?? (await ownInventoryInTime(cluster).catch(doWithout));
  const look = await lookAtNodes(cluster, readClusterEtcd(cluster, inventory?.machines, ways), inventory);
  const { snapshot, rows, departed } = look;
  const names = snapshot.nodes.map(({ metadata }) => metadata.annotations['cluster.x-k8s.io/cluster-name']);
  const managedElsewhereAs =
    inventory || ofMachines.length > 0 ? undefined : objectName.safeParse(names.find(Boolean)).data;
  if (managedElsewhereAs) ofMachines.push(machinesElsewhere(managedElsewhereAs));
  const unseen = [...look.unseen, ...ofMachines];
  const problem = snapshot.etcd?.health && lostQuorum(snapshot.etcd.health);
  const isTroubled = rows.some((row) => isStuck(row, snapshot.time)) || departed.some(({ unresolved }) => unresolved);
  const ok = !problem && !isTroubled && unseen.length === 0;
  return { cluster: cluster.name, ok, problem, nodes: rows, departed, unseen, managedElsewhereAs };
}

/** A worker or an etcd machine that is stuck before it has a Node shows only as a Machine. */
function machinesElsewhere(name: string): Unseen {
  const seen = `Cluster API manages this cluster as ${name}, from another cluster. Machines that have not reported, and all deadlines, are missing.`;
  const cure = `Use the management cluster's kubeconfig, with --cluster ${name}.`;
  return { subject: 'Machines', cause: diagnose('management-not-seen', seen, { cure }) };
}

function unread(cluster: string, problem: Diagnosis, inventory?: Inventory): NodesReport {
  // The Machines are known even of a cluster that does not answer. Whether one that had a Node still has is not.
  const snapshot = { nodes: [], pods: [], time: Date.now() };
  const { present } = sightingsOf(snapshot, new Map(), inventory && managedMachines(inventory));
  const matched = new Set(present.filter(({ machine }) => machine?.nodeName).map(({ name }) => name));
  const nodes = nodeRows(snapshot, present).map(
    (row): NodeRow => (matched.has(row.name) ? { ...row, state: 'unknown' } : row),
  );
  return { cluster, ok: false, problem, nodes, departed: [], unseen: unseenIn(inventory) };
}

/** The rest of the look waits for the Machines, so they get only half of its time. */
function ownInventoryInTime(cluster: Cluster): Promise<Inventory | undefined> {
  const timeout = cluster.timeout / 2;
  const lateness = new Error(`There was no answer within ${formatDuration(timeout)}.`);
  const { signal, abort } = abortAfter(timeout, cluster.signal, lateness);
  return unlessAborted(ownInventory(cluster), signal).finally(abort);
}

function unseenIn(inventory?: Inventory): Unseen[] {
  return inventory?.problem ? [{ subject: 'Machines', cause: inventory.problem }] : [];
}
