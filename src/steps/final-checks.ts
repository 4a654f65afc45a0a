import type { Entry } from '../checks/evidence.ts';
import { type Finding, problemOf } from '../checks/finding.ts';
import { checkMachine } from '../checks/on-machine.ts';
import { checks } from '../checks/registry.ts';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import { doneWithWarnings } from '../engine/step.ts';
import type { Machine } from '../node/machine.ts';
import type { Step } from '../node/step.ts';

/** It only warns. The causes mostly lie outside the node, and blocking would stall the rollout that cures them. */
export const finalChecks: Step = {
  name: 'final-checks',
  // The checks have a shorter limit of their own, and a small phase-timeout must not fail this step.
  budget: () => ({ timeout: 600_000, attempts: 1 }),
  async look(context) {
    const { problems, untold } = await finalFindings(context);
    return doneWithWarnings(problems, untold.length > 0 ? `could not tell: ${untold.join(', ')}` : undefined);
  },
};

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
