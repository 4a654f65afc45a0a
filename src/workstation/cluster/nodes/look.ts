import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import { type Cluster, diagnosisOf } from '../access/cluster.ts';
import { type EtcdView, viewEtcd } from '../etcd-view.ts';
import { listNodes, listOurEvents, listStaticPods } from '../objects.ts';
import type { WaitingMachine } from './machines.ts';
import { reportsInEvents } from './reports.ts';
import { type NodeRow, nodeRows } from './rows.ts';
import type { Sight } from './standing.ts';

/** A part of the cluster that could not be read. The rows are made without it. */
export type Unseen = { subject: string; cause: Diagnosis };

export type NodesLook = { sight: Sight; rows: NodeRow[]; unseen: Unseen[] };

export async function lookAtNodes(
  cluster: Cluster,
  { machines, etcdView = viewEtcd(cluster) }: { machines?: WaitingMachine[]; etcdView?: Promise<EtcdView> } = {},
): Promise<NodesLook> {
  const unseen: Unseen[] = [];
  const doWithout = (subject: string) => (error: unknown) => void unseen.push({ subject, cause: diagnosisOf(error) });
  const [nodes, pods, etcd, events] = await Promise.all([
    listNodes(cluster),
    listStaticPods(cluster),
    etcdView.catch(doWithout("etcd's members")),
    listOurEvents(cluster).catch(doWithout('Events')),
  ]);
  const sight = { nodes, pods, etcd, time: Date.now() };
  return { sight, unseen, rows: nodeRows(sight, reportsInEvents(events ?? []), machines) };
}
