import { type CatalogueEntry, catalogue, type DiagnosisId } from '../diagnoses/catalogue.ts';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import type { Machine } from '../node/machine.ts';
import { findAll } from './find-all.ts';
import { checks } from './registry.ts';

const timeout = 10_000;

/** On the first node, these only say that its own cluster is not up yet. */
const untilFounded: DiagnosisId[] = [
  'endpoint-unreachable',
  'api-server-unready',
  'etcd-unreachable',
  'no-provider-id',
  'binding-missing',
];

/** What `doctor` would find now, once each, without what is only to be expected of an unfinished node. */
export async function findCauses(machine: Machine): Promise<Diagnosis[]> {
  const findings = await findAll(checks, machine, timeout);
  const problems = findings.flatMap((finding) => {
    if (finding.result === 'problem') return finding.problem;
    return finding.result === 'could-not-tell' && !finding.isLate ? (finding.cause ?? []) : [];
  });
  const isCause = ({ id }: Diagnosis): boolean => {
    const { isSymptom }: CatalogueEntry = catalogue[id];
    return !isSymptom && !(machine.profile.isFirst && untilFounded.includes(id));
  };
  return problems.filter(
    (problem, index) => isCause(problem) && problems.findIndex(({ id }) => id === problem.id) === index,
  );
}
