import { HostSettings } from '../bottlerocket/host-settings.ts';
import { type CheckResult, type Examination, examine } from '../doctor/checks.ts';
import type { MemberRow } from '../doctor/members.ts';
import { Kubeadm } from '../kubeadm/kubeadm.ts';
import { silentLog } from '../system/log.ts';
import { redactedJson } from '../system/redact.ts';
import { describeDiagnosis, exitCodes, paint, print, printJson, wrap } from './output.ts';

export async function doctor({ json }: { json?: boolean }): Promise<number> {
  const found = await examine({ host: new HostSettings(), kubeadm: new Kubeadm(), log: silentLog });
  const examination: Examination = JSON.parse(redactedJson(found));
  if (json) printJson(examination);
  else print(describe(examination));
  return examination.ok ? exitCodes.fine : exitCodes.problem;
}

function describe({ checks, members }: Examination): string[] {
  const problems = checks.filter(({ diagnosis }) => diagnosis);
  const count = `${problems.length} ${problems.length === 1 ? 'PROBLEM' : 'PROBLEMS'}`;
  const names = problems.map(({ name }) => name).join(', ');
  return [
    ...(problems.length > 0 ? wrap('', `${paint('red', count)}: ${names}`) : [paint('green', 'No problem found.')]),
    ...problems.flatMap(({ diagnosis }) => (diagnosis ? ['', ...describeDiagnosis(diagnosis)] : [])),
    '',
    ...checks.flatMap(describeCheck),
    ...(members.length > 0 ? ['', ...describeMembers(members)] : []),
  ];
}

function describeCheck({ name, result, evidence, diagnosis }: CheckResult): string[] {
  const colour = ({ ok: 'green', problem: 'red', skipped: 'dim' } as const)[result];
  const lines = wrap(`${result.padEnd(8)}${name.padEnd(17)}`, diagnosis ? `[${diagnosis.id}], above` : evidence);
  return lines.map((line, index) => (index === 0 ? line.replace(result, paint(colour, result)) : line));
}

/** Two lines for each member, since machine names are long. */
function describeMembers(members: MemberRow[]): string[] {
  const row = (id: string, role: string, health: string, lag: string, url: string) =>
    `${id.padEnd(17)}${role.padEnd(8)}${health.padEnd(10)}${lag.padStart(6)}  ${url}`;
  return [
    paint('bold', row('ETCD MEMBER', 'ROLE', 'HEALTH', 'LAG', 'PEER URL')),
    ...members.flatMap(({ id, name, role, health, lag, peerUrl }) => [
      row(id, role, health, String(lag ?? '-'), peerUrl),
      ...(name ? [`  ${name}`] : []),
    ]),
  ];
}
