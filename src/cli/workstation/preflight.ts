import type { CheckResult } from '../../checks/runner.ts';
import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import {
  type PreflightReport,
  reportFleetPreflight,
  reportPreflight,
} from '../../workstation/fleet/preflight/report.ts';
import { defaultTimeout } from '../../workstation/reach/cluster.ts';
import type { TargetFlags } from '../../workstation/reach/target.ts';
import { describeCheck, describeMembers } from '../check-text.ts';
import { describeDiagnosisIn, exitCodes, paint, print, printJson, wrap } from '../output.ts';
import { counted, flagsForWorkload, onWorkstation, type WorkstationOptions } from './workstation.ts';

type Options = WorkstationOptions & { to?: number; allClusters?: boolean; timeout?: number };

export function preflight(options: Options): Promise<number> {
  const { json, allClusters, to: targetMinor, timeout = defaultTimeout } = options;
  return onWorkstation(options, async ({ target, signal, spent, progress }) => {
    const request = { signal, timeout, targetMinor };
    progress(`checking ${target.name}`);
    const showCount = (done: number, total: number): void => progress(`checked ${done} of ${total} clusters`);
    const reports = allClusters
      ? await reportFleetPreflight(target, request, showCount)
      : [await reportPreflight(target, { ...request, spent })];
    signal.throwIfAborted();
    progress('');

    const ok = reports.every((report) => report.ok);
    if (json) printJson(allClusters ? { ok, clusters: reports } : reports[0]);
    else if (allClusters) print(describeFleetPreflight(reports));
    else print(reports.flatMap((report) => describePreflight(report, options)));
    return ok ? exitCodes.fine : exitCodes.problem;
  });
}

const verdicts = {
  ready: { colour: 'green', meaning: 'nothing was found that would stop a control-plane rollout' },
  blocked: { colour: 'red', meaning: 'a control-plane rollout would not get through' },
  unknown: { colour: 'yellow', meaning: 'could not tell whether a control-plane rollout would get through' },
} as const;

const externalNote =
  'etcd is external, so its members, alarms and size were not seen. On an etcd machine that has our image, `doctor` checks them.';

export function describePreflight(report: PreflightReport, flags: TargetFlags): string[] {
  const { cluster, verdict, checks, members, etcd } = report;
  return [
    ...headed(verdict, `${cluster}: ${verdicts[verdict].meaning}.`),
    ...(etcd === 'external' ? wrap('Note: ', externalNote) : []),
    ...diagnosesIn(checks).flatMap((diagnosis) => ['', ...describeDiagnosisIn(flags, diagnosis)]),
    '',
    ...distinct(checks.map((check) => describeCheck(withoutRepeatedCause(check)))).flat(),
    ...(members.length > 0 ? ['', ...describeMembers(members)] : []),
  ];
}

/** The summary comes last, where it stays on the screen. */
export function describeFleetPreflight(reports: PreflightReport[]): string[] {
  const count = (wanted: PreflightReport['verdict']) => reports.filter(({ verdict }) => verdict === wanted).length;
  const totals = `${count('ready')} ready, ${count('blocked')} blocked, ${count('unknown')} unknown`;
  return [
    ...reports.flatMap(describeTroubles),
    ...reports.flatMap((report) => headed(report.verdict, summaryOf(report))),
    '',
    `${counted(reports.length, 'cluster')}: ${totals}.`,
  ];
}

function distinct(paragraphs: string[][]): string[][] {
  return [...new Map(paragraphs.map((lines) => [lines.join(), lines])).values()];
}

function headed(verdict: PreflightReport['verdict'], text: string): string[] {
  const word = verdict.toUpperCase();
  const [first = '', ...rest] = wrap(word.padEnd(9), text);
  return [first.replace(word, paint(verdicts[verdict].colour, word)), ...rest];
}

function describeTroubles({ cluster, checks }: PreflightReport): string[] {
  const unexplained = checks.filter(({ result, cause }) => result === 'unknown' && !cause);
  const diagnoses = diagnosesIn(checks).flatMap((diagnosis) =>
    describeDiagnosisIn(flagsForWorkload(cluster), diagnosis),
  );
  const lines = [...diagnoses, ...unexplained.flatMap(describeCheck)];
  return lines.length > 0 ? [paint('bold', `== ${cluster}`), ...lines, ''] : [];
}

function summaryOf({ cluster, version, checks }: PreflightReport): string {
  const ids = new Set(diagnosesIn(checks).map(({ id }) => id));
  const unseen = checks
    .filter(({ result }) => result === 'skipped')
    .map(({ name }) => name.replace(/^etcd-.*/, 'etcd'));
  const notes = [...ids, ...[...new Set(unseen)].map((name) => `${name} not fully seen`)];
  const release = version ? ` (${version.replace(/[-+].*/, '')})` : '';
  return `${cluster}${release}${notes.length > 0 ? `: ${notes.join(', ')}` : ''}`;
}

/** Problems, then warnings, then each distinct reason why a check could not tell. */
function diagnosesIn(checks: CheckResult[]): Diagnosis[] {
  const of = (wanted: CheckResult['result']): Diagnosis[] =>
    checks.filter(({ result }) => result === wanted).flatMap(({ diagnosis, cause }) => diagnosis ?? cause ?? []);
  const causes = of('unknown');
  const merged = new Map(causes.map((cause) => [cause.id, cause]));
  const withEverySighting = (cause: Diagnosis): Diagnosis => {
    const sightings = new Set(causes.filter(({ id }) => id === cause.id).map(({ seen }) => seen));
    return { ...cause, seen: [...sightings].join('\n') };
  };
  return [...of('problem'), ...of('warning'), ...[...merged.values()].map(withEverySighting)];
}

function withoutRepeatedCause(check: CheckResult): CheckResult {
  return check.cause ? { ...check, evidence: `[${check.cause.id}], above` } : check;
}
