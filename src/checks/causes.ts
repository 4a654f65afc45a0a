import type { DiagnosisId } from '../diagnoses/catalogue.ts';
import { type Diagnosis, isSymptom } from '../diagnoses/diagnosis.ts';
import type { Machine } from '../node/machine.ts';
import { explainsCheck } from './consequences.ts';
import { problemOf } from './finding.ts';
import { checkMachine } from './on-machine.ts';
import { checks } from './registry.ts';

const timeout = 10_000;

/** On the first node, these only say that its own cluster is not up yet. */
const untilFounded: DiagnosisId[] = [
  'endpoint-unreachable',
  'etcd-unreachable',
  'no-provider-id',
  'binding-missing',
  'config-map-missing',
];

/** What `doctor` would find now, once each, without what is only to be expected of an unfinished node. */
export async function findCauses(machine: Machine): Promise<Diagnosis[]> {
  const findings = await checkMachine(checks, machine, timeout);
  const problems = findings.flatMap((finding) => problemOf(finding) ?? []);
  const causes = new Map<DiagnosisId, Diagnosis>();
  for (const finding of findings) {
    const problem = problemOf(finding);
    if (!problem || causes.has(problem.id)) continue;
    const isExpected = machine.profile.isFirst && untilFounded.includes(problem.id);
    const isConsequence = problems.some(({ id }) => explainsCheck(id, finding.name));
    if (!isSymptom(problem) && !isExpected && !isConsequence) causes.set(problem.id, problem);
  }
  return [...causes.values()];
}
