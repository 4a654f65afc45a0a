import type { CheckResult } from '../../checks/runner.ts';
import type { ClusterFlags } from '../../diagnoses/commands.ts';
import { defaultTimeout, type Examination, examine } from '../../doctor/examine.ts';
import { openMachine, realSystem } from '../../node/machine.ts';
import { createNetwork } from '../../system/network/network.ts';
import { describeCheck, describeMembers } from '../check-text.ts';
import { counted, describeDiagnosis, exitCodes, joinSections, paint, print, printJson, wrap } from '../output.ts';

type Options = { json?: boolean; timeout?: number };

export async function doctor({ json, timeout = defaultTimeout }: Options): Promise<number> {
  const patience = Math.max(1, timeout / defaultTimeout);
  const lifetime = new AbortController();
  const { readers } = openMachine(realSystem(createNetwork(patience)), lifetime.signal, patience);
  const examination = await examine(readers, timeout);
  // A call to the host's API that hangs would otherwise outlive this process.
  lifetime.abort();
  if (json) printJson(examination);
  else print(describeExamination(examination));
  return examination.ok ? exitCodes.fine : exitCodes.problem;
}

export function describeExamination({ checks, members }: Examination, cluster: ClusterFlags = {}): string[] {
  return joinSections([
    headline(checks),
    ...checks.map(({ diagnosis }) => (diagnosis ? describeDiagnosis(diagnosis, cluster) : [])),
    checks.flatMap(describeCheck),
    describeMembers(members),
  ]);
}

function headline(checks: CheckResult[]): string[] {
  const namesOf = (wanted: CheckResult['result']): string[] =>
    checks.filter(({ result }) => result === wanted).map(({ name }) => name);
  const problems = namesOf('problem');
  const unknown = namesOf('unknown');
  const count = counted(problems.length, 'problem').toUpperCase();
  if (problems.length + unknown.length === 0) return [paint('green', 'No problem found.')];
  const advice = 'On a busy machine, give them longer with --timeout.';
  return [
    ...(problems.length > 0 ? wrap('', `${paint('red', count)}: ${problems.join(', ')}`) : []),
    ...(unknown.length > 0
      ? wrap('', `These checks ${paint('yellow', 'could not tell')}: ${unknown.join(', ')}. ${advice}`)
      : []),
  ];
}
