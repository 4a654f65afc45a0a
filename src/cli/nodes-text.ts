import { formatDuration } from '../system/duration.ts';
import type { TargetFlags } from '../workstation/cluster/access/target.ts';
import type { WaitingMachine } from '../workstation/cluster/nodes/machines.ts';
import type { NodesReport } from '../workstation/cluster/nodes/report.ts';
import type { NodeRow } from '../workstation/cluster/nodes/rows.ts';
import { describeDiagnosis, paint, wrap } from './output.ts';
import { aimed, counted } from './workstation.ts';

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
  const rows = reports.flatMap(({ nodes }) => nodes);
  const troubled = reports.filter(({ ok }) => !ok).map(({ cluster }) => cluster);
  const totals = [
    counted(rows.length, 'node'),
    `${rows.filter(({ diagnosis }) => diagnosis).length} stuck`,
    `${rows.filter(({ machine }) => machine).length} without a Node`,
    `${counted(reports.filter(({ problem }) => problem).length, 'cluster')} not read`,
  ];
  return [
    ...reports.flatMap((report) => [paint('bold', `== ${report.cluster}`), ...describeNodes(report, {}, time), '']),
    ...wrap('', `${counted(reports.length, 'cluster')}: ${totals.join(', ')}.`),
    ...(troubled.length > 0 ? wrap('Look at: ', troubled.join(', ')) : []),
  ];
}

/** For a screen that is redrawn. The lines of nodes that are done give way first, and then the end is cut off. */
export function fitToScreen(lines: string[], screenRows: number): string[] {
  const room = (screenRows || 24) - 1;
  if (lines.length <= room) return lines;
  const kept = lines.filter((line) => !/^\S*(?:finished|joined)\S* .*[^)]$/.test(line) || line.includes('half-joined'));
  const fitting = kept.slice(0, room - 1);
  return [...fitting, `${counted(lines.length - fitting.length, 'more line')}; without --watch, all are shown.`];
}

function describeRow(row: NodeRow): string {
  const { state, role, etcd, name, node, diagnosis } = row;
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
    ...(diagnosis ? describeDiagnosis(aimed(diagnosis, flags)) : []),
    ...warnings.flatMap(({ id, seen }) => wrap('  Warning: ', `[${id}] ${seen}`)),
  ];
  return lines.length > 0 ? [`${name}:`, ...lines] : [];
}

function describeMachine({ phase, createdAt, healthCheck }: WaitingMachine, time: number): string {
  const waiting = `Its Machine is ${phase}, and has had no Node for ${formatDuration(time - Date.parse(createdAt))}.`;
  if ('none' in healthCheck) return `${waiting} No MachineHealthCheck will replace it: ${healthCheck.none}.`;
  const left = Date.parse(healthCheck.deadline) - time;
  const patience = left > 0 ? `waits ${formatDuration(left)} more` : `stopped waiting ${formatDuration(-left)} ago`;
  const limit = healthCheck.mayRemediate ? '' : ' It replaces nothing for now, as too many machines are unhealthy.';
  return `${waiting} MachineHealthCheck ${healthCheck.name} ${patience}.${limit}`;
}
