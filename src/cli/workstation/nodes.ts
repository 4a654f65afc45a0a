import { setTimeout as sleep } from 'node:timers/promises';
import { asOneWord, redrawScreen } from '../../redaction/exit.ts';
import { formatDuration } from '../../system/units.ts';
import type { WaitingMachine } from '../../workstation/fleet/nodes/machines.ts';
import {
  type NodesReport,
  reportFleetNodes,
  reportNodes,
  unreadCluster,
} from '../../workstation/fleet/nodes/report.ts';
import type { NodeRow } from '../../workstation/fleet/nodes/rows.ts';
import { defaultTimeout } from '../../workstation/reach/cluster.ts';
import type { TargetFlags } from '../../workstation/reach/target.ts';
import {
  describeDiagnosis,
  describeDiagnosisIn,
  exitCodes,
  heightOf,
  paint,
  print,
  printJson,
  printJsonLine,
  quote,
  type Screen,
  terminalScreen,
  wrap,
} from '../output.ts';
import { counted, flagsForWorkload, onWorkstation, type Workstation, type WorkstationOptions } from './workstation.ts';

type Options = WorkstationOptions & { watch?: boolean; allClusters?: boolean; timeout?: number };

const pauses = { cluster: 5000, fleet: 15_000 };

export function nodes(options: Options): Promise<number> {
  return onWorkstation(options, async (workstation) => {
    workstation.progress(`reading ${workstation.target.name}`);
    const reports = await look(workstation, options);
    workstation.progress('');
    if (options.watch) return watch(workstation, options, reports);
    if (options.json) printJson(asJson(reports, options));
    else print(asText(reports, options));
    return reports.every(({ ok }) => ok) ? exitCodes.fine : exitCodes.problem;
  });
}

async function look({ target, signal, spent, progress }: Workstation, options: Options): Promise<NodesReport[]> {
  const limits = { signal, timeout: options.timeout ?? defaultTimeout };
  const showCount = (done: number, total: number): void => progress(`read ${done} of ${total} clusters`);
  const reports = options.allClusters
    ? await reportFleetNodes(target, limits, showCount)
    : [await reportNodes(target, { ...limits, spent })];
  signal.throwIfAborted();
  return reports;
}

function asJson(reports: NodesReport[], { allClusters }: Options): unknown {
  return allClusters ? { ok: reports.every(({ ok }) => ok), clusters: reports } : reports[0];
}

function asText(reports: NodesReport[], options: Options): string[] {
  const time = Date.now();
  if (options.allClusters) return describeFleetNodes(reports, time);
  return reports.flatMap((report) => describeNodes(report, options, time));
}

function asScreen(stamp: string, reports: NodesReport[], options: Options): string[] {
  const lines = options.allClusters ? describeFleetBriefly(reports, Date.now()) : asText(reports, options);
  return fitToScreen([stamp, ...lines], terminalScreen());
}

/** Ends only by a signal. An API server comes and goes during a rollout, so an outage is shown and waited out. */
async function watch(workstation: Workstation, options: Options, first: NodesReport[]): Promise<never> {
  const { target, signal } = workstation;
  const quiet = { ...workstation, spent: 0, progress: () => {} };
  const redraws = !options.json && process.stdout.isTTY;
  let reports = first;
  let shown = '';
  for (;;) {
    const gist = gistOf(reports);
    const stamp = new Date().toISOString().replace(/\.\d+/, '');
    if (redraws) redrawScreen(process.stdout, asScreen(stamp, reports, options));
    else if (gist !== shown && options.json) printJsonLine(asJson(reports, options));
    else if (gist !== shown) print([stamp, ...asText(reports, options), '']);
    shown = gist;
    await sleep(options.allClusters ? pauses.fleet : pauses.cluster, undefined, { signal });
    reports = await look(quiet, options).catch((error: unknown) => {
      signal.throwIfAborted();
      return [unreadCluster(target.name, error)];
    });
  }
}

/** What was seen may hold an age, which changes at every look. */
function gistOf(reports: NodesReport[]): string {
  return JSON.stringify(reports, (key, value: unknown) => (key === 'seen' ? undefined : value));
}

const isSettled = ({ state }: NodeRow): boolean => state === 'finished' || state === 'joined';

/** The name comes last, because it is long and must not be cut. */
function columns(state: string, role: string, etcd: string, name: string): string {
  return `${state.padEnd(12)}${role.padEnd(14)}${etcd.padEnd(10)}${name}`;
}

export function describeNodes(report: NodesReport, flags: TargetFlags, time: number): string[] {
  const { nodes, unseen, problem } = report;
  const table = [paint('bold', columns('BOOTSTRAP', 'ROLE', 'ETCD', 'NAME')), ...nodes.map(describeRow)];
  const sections = [
    problem && nodes.length === 0 ? [] : table,
    problem ? describeDiagnosis(problem) : [],
    ...nodes.map((row) => describeDetails(row, flags, time)),
    ...unseen.map(({ subject, cause }) => [`${subject} could not be read:`, ...describeDiagnosis(cause)]),
  ];
  return sections.filter((lines) => lines.length > 0).flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}

export function describeFleetNodes(reports: NodesReport[], time: number): string[] {
  return [...reports.flatMap((report) => describeWorkload(report, time)), ...summarise(reports)];
}

/** A screen has no room for every cluster, so it shows the summary and then only those that have something under way. */
export function describeFleetBriefly(reports: NodesReport[], time: number): string[] {
  const busy = reports.filter(({ ok, nodes }) => !ok || !nodes.every(isSettled));
  const troubledFirst = busy.toSorted((a, b) => Number(a.ok) - Number(b.ok));
  return [...summarise(reports), '', ...troubledFirst.flatMap((report) => describeWorkload(report, time))];
}

function describeWorkload(report: NodesReport, time: number): string[] {
  return [paint('bold', `== ${report.cluster}`), ...describeNodes(report, flagsForWorkload(report.cluster), time), ''];
}

function summarise(reports: NodesReport[]): string[] {
  const rows = reports.flatMap(({ nodes }) => nodes);
  const troubled = reports.filter(({ ok }) => !ok).map(({ cluster }) => cluster);
  const totals = [
    counted(rows.length, 'node'),
    `${rows.filter(({ diagnosis }) => diagnosis).length} stuck`,
    `${rows.filter(({ machine }) => machine).length} without a Node`,
    `${counted(reports.filter(({ problem }) => problem).length, 'cluster')} not read`,
  ];
  return [
    ...wrap('', `${counted(reports.length, 'cluster')}: ${totals.join(', ')}.`),
    ...(troubled.length > 0 ? wrap('Look at: ', troubled.join(', ')) : []),
  ];
}

/** For a screen that is redrawn. The lines of nodes that are done give way first, and then the end is cut off. */
export function fitToScreen(lines: string[], { rows, columns }: Screen): string[] {
  // The last row is the cursor's.
  if (heightOf(lines, columns) < rows) return lines;
  const kept = lines.filter((line) => !/^\S*(?:finished|joined)\S* .*[^)]$/.test(line) || line.includes('half-joined'));
  const fitting = kept.slice(0, rows);
  while (fitting.length > 1 && heightOf(fitting, columns) >= rows - 1) fitting.pop();
  return [...fitting, `${counted(lines.length - fitting.length, 'more line')}; without --watch, all are shown.`];
}

function describeRow(row: NodeRow): string {
  const { state, role, etcd, node, diagnosis } = row;
  const name = asOneWord(row.name);
  const notes = [node?.ready === false && 'not Ready', node?.cordoned && 'cordoned'].filter(Boolean);
  const line = columns(
    state,
    role,
    etcd === 'none' ? '-' : etcd,
    notes.length > 0 ? `${name} (${notes.join(', ')})` : name,
  );
  const calmColour = isSettled(row) ? 'green' : 'yellow';
  return line.replace(state, paint(diagnosis ? 'red' : calmColour, state));
}

function describeDetails({ name, diagnosis, warnings = [], machine }: NodeRow, flags: TargetFlags, time: number) {
  const lines = [
    ...(machine ? wrap('  ', describeMachine(machine, time)) : []),
    ...(diagnosis ? describeDiagnosisIn(flags, diagnosis) : []),
    ...warnings.flatMap(({ id, seen }) => quote('  Warning: ', `[${id}] ${seen}`)),
  ];
  return lines.length > 0 ? [`${asOneWord(name)}:`, ...lines] : [];
}

function describeMachine({ phase, createdAt, healthCheck }: WaitingMachine, time: number): string {
  const waiting = `Its Machine is ${phase}, and has had no Node for ${formatDuration(time - Date.parse(createdAt))}.`;
  if ('none' in healthCheck) return `${waiting} No MachineHealthCheck will replace it: ${healthCheck.none}.`;
  const left = Date.parse(healthCheck.deadline) - time;
  const patience = left > 0 ? `waits ${formatDuration(left)} more` : `stopped waiting ${formatDuration(-left)} ago`;
  const limit = healthCheck.mayRemediate ? '' : ' It replaces nothing for now, as too many machines are unhealthy.';
  return `${waiting} MachineHealthCheck ${healthCheck.name} ${patience}.${limit}`;
}
