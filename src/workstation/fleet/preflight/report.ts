import { checks } from '../../../checks/registry.ts';
import { type CheckResult, resultOf, runChecks } from '../../../checks/runner.ts';
import { type MemberRow, memberRows } from '../../../etcd/health/rows.ts';
import { type Cluster, diagnosisOf, type Limits, visit } from '../../reach/cluster.ts';
import { listMachines, type MachineNodes, machineNodesOf } from '../../reach/cluster-api.ts';
import { readClusterEtcd } from '../../reach/etcd.ts';
import type { Target } from '../../reach/target.ts';
import { asTarget, listWorkloads, severalAtOnce } from '../../reach/workloads.ts';
import { sourcesFor } from './sources.ts';

export type PreflightReport = {
  cluster: string;
  ok: boolean;
  verdict: 'ready' | 'blocked' | 'unknown';
  version?: string;
  etcd?: 'stacked' | 'external';
  checks: CheckResult[];
  members: MemberRow[];
};

export type PreflightRequest = Limits & { targetMinor?: number; machineNodes?: MachineNodes };

export function reportPreflight(target: Target, request: PreflightRequest): Promise<PreflightReport> {
  return visit(target, request, (cluster) => examine(cluster, request));
}

export function unexamined(cluster: string, error: unknown): PreflightReport {
  const cause = diagnosisOf(error);
  const connection = { name: 'connection', result: 'unknown' as const, evidence: cause.seen, cause };
  return { cluster, ok: false, verdict: 'unknown', checks: [connection], members: [] };
}

export async function reportFleetPreflight(
  management: Target,
  request: PreflightRequest,
  onProgress: (done: number, total: number) => void,
): Promise<PreflightReport[]> {
  const [workloads, machines] = await visit(management, request, (cluster) =>
    // Without the Machines, the other members can still tell that one is dead.
    Promise.all([listWorkloads(cluster), listMachines(cluster).catch(() => [])]),
  );
  let done = 0;
  return severalAtOnce(workloads, (workload) =>
    asTarget(workload, (target) =>
      reportPreflight(target, { ...request, machineNodes: machineNodesOf(workload.object, machines) }),
    )
      .catch((error: unknown) => unexamined(workload.name, error))
      .finally(() => onProgress(++done, workloads.length)),
  );
}

async function examine(cluster: Cluster, { targetMinor, machineNodes }: PreflightRequest): Promise<PreflightReport> {
  const etcdView = readClusterEtcd(cluster, machineNodes);
  const [view, findings] = await Promise.all([
    etcdView.catch(() => undefined),
    runChecks(checks, sourcesFor(cluster, etcdView, targetMinor)),
  ]);
  const results = findings.map(resultOf);
  const has = (wanted: CheckResult['result']): boolean => results.some(({ result }) => result === wanted);
  const unlessBlocked = has('unknown') ? 'unknown' : 'ready';
  const verdict = has('problem') ? 'blocked' : unlessBlocked;
  return {
    cluster: cluster.name,
    ok: verdict === 'ready',
    verdict,
    version: cluster.version,
    etcd: view?.kind,
    checks: results,
    members: view?.kind === 'stacked' ? memberRows(view.health) : [],
  };
}
