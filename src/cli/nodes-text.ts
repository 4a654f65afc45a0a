import { asOneWord } from '../redaction/exit.ts';
import { formatDuration } from '../system/duration.ts';
import type { TargetFlags } from '../workstation/cluster/access/target.ts';
import type { WaitingMachine } from '../workstation/cluster/nodes/machines.ts';
import type { NodesReport } from '../workstation/cluster/nodes/report.ts';
import type { NodeRow } from '../workstation/cluster/nodes/rows.ts';
import { describeDiagnosis, describeDiagnosisIn, paint, quote, wrap } from './output.ts';
import { heightOf, type Screen } from './screen.ts';
import { counted, flagsForWorkload } from './workstation.ts';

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
