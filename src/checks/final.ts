import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import type { Machine } from '../node/machine.ts';
import type { Entry } from './evidence.ts';
import { type Finding, problemOf } from './finding.ts';
import { checkMachine } from './on-machine.ts';
import { checks } from './registry.ts';

/** A healthy node answers all of them within a few round trips. */
const longestWait = 2000;

const lastChecks = checks.flatMap((entry) => (entry.atFinish ? [{ ...entry, check: entry.atFinish } as Entry] : []));

/** Of what kept a check from its input, only a missing right counts. An outage may be over in a moment. */
function lastingProblem(finding: Finding): Diagnosis | undefined {
  const problem = problemOf(finding);
  const isRefusal = problem?.id === 'permission-denied' || problem?.id === 'binding-missing';
  return finding.result === 'problem' || isRefusal ? problem : undefined;
}

/** The problems that were seen, and the names of the checks that could not tell. It never throws. */
export async function finalFindings(machine: Machine): Promise<{ problems: Diagnosis[]; untold: string[] }> {
  const findings = await checkMachine(lastChecks, machine, longestWait);
  const untold = findings.filter((finding) => finding.result === 'could-not-tell' && !lastingProblem(finding));
  for (const { name, evidence } of untold) machine.log.info(`The check ${name} could not tell: ${evidence}`);
  return {
    problems: findings.flatMap((finding) => lastingProblem(finding) ?? []),
    untold: untold.map(({ name }) => name),
  };
}
