import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import { wasAsked } from '../../../etcd/health/problems.ts';
import { type Cluster, diagnosisOf } from '../access/cluster.ts';
import { type EtcdView, viewEtcd } from '../etcd-view.ts';
import { listNodes, listOurEvents, listStaticPods } from '../objects.ts';
import type { WaitingMachine } from './machines.ts';
import { withMemberFault } from './member-faults.ts';
import { reportsInEvents } from './reports.ts';
import { type NodeRow, nodeRows } from './rows.ts';
import type { Sight } from './standing.ts';

/** A part of the cluster that could not be read. The rows are made without it. */
export type Unseen = { subject: string; cause: Diagnosis };

/** `rows` are the `joins` with the faults of their members, for which `preflight` has checks of their own. */
export type NodesLook = { sight: Sight; joins: NodeRow[]; rows: NodeRow[]; unseen: Unseen[] };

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
  const unasked =
    etcd?.kind === 'stacked' ? etcd.health.members.filter((member) => !wasAsked(etcd.health, member)) : [];
  for (const member of unasked)
    doWithout(`etcd's member ${member.id}`)(new Error('It could not be asked: etcdctl was killed or did not start.'));
  const sight = { nodes, pods, etcd, time: Date.now() };
  const joins = nodeRows(sight, reportsInEvents(events ?? []), machines);
  return { sight, unseen, joins, rows: joins.map((row) => withMemberFault(row, sight)) };
}
