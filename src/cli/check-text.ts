import type { CheckResult } from '../checks/runner.ts';
import type { MemberRow } from '../etcd/health/rows.ts';
import { asOneWord } from '../redaction/exit.ts';
import { paint, wrap } from './output.ts';

const colours = { ok: 'green', problem: 'red', warning: 'yellow', skipped: 'dim', unknown: 'yellow' } as const;

export function describeCheck({ name, result, evidence, diagnosis }: CheckResult): string[] {
  const detail = result === 'unknown' ? `could not tell: ${evidence}` : evidence;
  const lines = wrap(`${result.padEnd(8)}${name.padEnd(17)}`, diagnosis ? `[${diagnosis.id}], above` : detail);
  return lines.map((line, index) => (index === 0 ? line.replace(result, paint(colours[result], result)) : line));
}

/** Two lines for each member, since machine names are long. */
export function describeMembers(members: MemberRow[]): string[] {
  if (members.length === 0) return [];
  const row = (id: string, role: string, health: string, standing: string, lag: string, url: string) =>
    `${id.padEnd(17)}${role.padEnd(8)}${health.padEnd(10)}${standing.padEnd(11)}${lag.padStart(5)} ${url}`;
  return [
    paint('bold', row('ETCD MEMBER', 'ROLE', 'HEALTH', 'STANDING', 'LAG', 'PEER URL')),
    ...members.flatMap(({ id, name, role, health, standing, lag, peerUrl }) => [
      row(id, role, health, standing, String(lag ?? '-'), asOneWord(peerUrl)),
      ...(name ? [`  ${asOneWord(name)}`] : []),
    ]),
  ];
}
