import { checkEndpoint } from '../../../checks/cluster/endpoint.ts';
import { checkJoinConfig } from '../../../checks/cluster/join-config.ts';
import { couldNotTell } from '../../../checks/finding.ts';
import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import { type MemberRow, memberRows } from '../../../doctor/members.ts';
import { type Cluster, diagnosisOf, type Limits, visit } from '../access/cluster.ts';
import { runNodeCheck } from '../access/node-api.ts';
import type { Target } from '../access/target.ts';
import { viewEtcd } from '../etcd-view.ts';
import { asTarget, listWorkloads, severalAtOnce } from '../fleet.ts';
import { lookAtNodes } from '../nodes/look.ts';
import { checkAdmission } from './admission.ts';
import { checkCertificates } from './certificates.ts';
import * as etcd from './etcd.ts';
import { checkBindings, checkClusterInfo } from './join-needs.ts';
import { checkControlPlanes, checkJoins } from './nodes.ts';
import type { PreflightCheck, Subject, Verdict } from './subject.ts';
import { checkVersions } from './versions.ts';

/** With the result `unknown`, `cause` is what kept the check from its input. */
export type PreflightResult = {
  name: string;
  result: 'ok' | 'problem' | 'warning' | 'skipped' | 'unknown';
  evidence: string;
  diagnosis?: Diagnosis;
  cause?: Diagnosis;
};

export type PreflightReport = {
  cluster: string;
  ok: boolean;
  verdict: 'ready' | 'blocked' | 'unknown';
  version?: string;
  etcd?: 'stacked' | 'external';
  checks: PreflightResult[];
  members: MemberRow[];
};

export type PreflightRequest = Limits & { targetMinor?: number };

const ofNode =
  (check: Parameters<typeof runNodeCheck>[1]): PreflightCheck =>
  ({ cluster }) =>
    runNodeCheck(cluster, check);

/** An earlier problem may cause the later ones, so the order matters. */
const checks: Record<string, PreflightCheck> = {
  endpoint: ofNode(checkEndpoint),
  joins: checkJoins,
  'etcd-voters': etcd.checkVoters,
  'etcd-learners': etcd.checkLearners,
  'etcd-nodes': etcd.checkMembersAgainstNodes,
  'etcd-alarms': etcd.checkAlarms,
  'etcd-size': etcd.checkSize,
  'etcd-auth': etcd.checkUserAuth,
  'control-planes': checkControlPlanes,
  certificates: checkCertificates,
  'cluster-info': checkClusterInfo,
  'config-maps': ofNode(checkJoinConfig),
  bindings: ofNode(checkBindings),
  admission: checkAdmission,
  versions: checkVersions,
};

export function reportPreflight(target: Target, request: PreflightRequest): Promise<PreflightReport> {
  return visit(target, request, (cluster) => examine(cluster, request.targetMinor));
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
  const workloads = await visit(management, request, listWorkloads);
  let done = 0;
  return severalAtOnce(workloads, (workload) =>
    asTarget(workload, (target) => reportPreflight(target, request))
      .catch((error: unknown) => unexamined(workload.name, error))
      .finally(() => onProgress(++done, workloads.length)),
  );
}

async function examine(cluster: Cluster, targetMinor?: number): Promise<PreflightReport> {
  const etcdView = viewEtcd(cluster);
  const subject = { cluster, targetMinor, etcd: etcdView, look: lookAtNodes(cluster, { etcdView }) };
  const [view, ...byCheck] = await Promise.all([
    etcdView.catch(() => undefined),
    ...Object.entries(checks).map(([name, check]) => resultsOf(name, check, subject)),
  ]);
  const results = byCheck.flat();
  const has = (wanted: PreflightResult['result']): boolean => results.some(({ result }) => result === wanted);
  const unlessBlocked = has('unknown') ? 'unknown' : 'ready';
  const verdict = has('problem') ? 'blocked' : unlessBlocked;
  return {
    cluster: cluster.name,
    ok: verdict === 'ready',
    verdict,
    version: cluster.version,
    etcd: view?.kind,
    checks: results,
    members: view?.kind === 'stacked' ? memberRows(view.survey) : [],
  };
}

async function resultsOf(name: string, check: PreflightCheck, subject: Subject): Promise<PreflightResult[]> {
  const verdicts: Verdict[] = [await check(subject).catch(couldNotTell)].flat();
  return verdicts.map((verdict) => {
    const { evidence } = verdict;
    if (verdict.result === 'could-not-tell') return { name, result: 'unknown', evidence, cause: verdict.cause };
    if ('problem' in verdict)
      return { name, result: verdict.result, evidence, diagnosis: beforeAnyRun(verdict.problem) };
    return { name, result: verdict.result === 'fine' ? 'ok' : 'skipped', evidence };
  });
}

/** A node's cure ends by saying that its run goes on, and before an upgrade there is no run. */
function beforeAnyRun(diagnosis: Diagnosis): Diagnosis {
  return { ...diagnosis, cure: diagnosis.cure.replace(/ The (?:run|join) then goes on by itself\.$/, '') };
}
