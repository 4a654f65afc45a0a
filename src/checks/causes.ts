import type { DiagnosisId } from '../diagnoses/catalogue/index.ts';
import { type Diagnosis, isSymptom } from '../diagnoses/diagnosis.ts';
import type { Machine } from '../node/machine.ts';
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

const ofMembers = ['etcd-voters', 'etcd-learners'];

/** Each of these makes the named checks fail too, and the cures of those would mislead. */
const consequences: Partial<Record<DiagnosisId, string[]>> = {
  'address-lost': ['local-api-server', 'static-pods', 'etcd', ...ofMembers, 'kubelet-serving'],
  'voter-unhealthy': ['etcd-voters'],
  'reused-address': ofMembers,
  'address-changed': ofMembers,
  'foreign-etcd-data': ofMembers,
  'member-removed': ['local-api-server', 'static-pods'],
  'kubelet-standalone': ['kubelet-serving'],
};

/** Whether the problem is reason enough for the named check to fail. */
export function explainsCheck(problem: DiagnosisId, check: string): boolean {
  return consequences[problem]?.includes(check) ?? false;
}
