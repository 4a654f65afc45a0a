import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import { isDown } from '../node/kubelet-exits.ts';
import type { Machine } from '../node/machine.ts';
import { isRunning } from '../system/processes.ts';
import { findAll, type NamedCheck } from './find-all.ts';
import { type Finding, fine, problemOf } from './finding.ts';
import { checkKubelet } from './node/kubelet.ts';
import { checkPressure } from './node/registration.ts';
import { checkApiServerRights, checkKubeletEndpoint, checkKubeletServing } from './node/serving.ts';
import { checkPodsWithoutProbe } from './node/static-pods.ts';

/** A healthy node answers all of them within a few round trips. */
const longestWait = 2000;

/** What no step has waited for, and yet leaves a node of little use. */
export const lastChecks: NamedCheck[] = [
  { name: 'kubelet', check: checkKubeletIsUp },
  { name: 'kubelet-endpoint', check: checkKubeletEndpoint },
  { name: 'kubelet-access', check: checkApiServerRights },
  { name: 'kubelet-serving', check: checkKubeletServing },
  { name: 'node', check: checkPressure },
  { name: 'static-pods', check: checkPodsWithoutProbe },
];

/** A kubelet that has just recovered is no reason to warn, so this asks less than `checkKubelet`. */
async function checkKubeletIsUp(machine: Machine): Promise<Finding> {
  // Finding its process is much quicker than asking systemd.
  const isUp = isRunning(machine.files, 'kubelet') || !isDown(await machine.kubelet.unit(machine));
  return isUp ? fine('It is up.') : checkKubelet(machine);
}

/** Of what kept a check from its input, only a missing right counts. An outage may be over in a moment. */
function lastingProblem(finding: Finding): Diagnosis | undefined {
  const problem = problemOf(finding);
  const isRefusal = problem?.id === 'permission-denied' || problem?.id === 'binding-missing';
  return finding.result === 'problem' || isRefusal ? problem : undefined;
}

/** The problems that were seen, and the names of the checks that could not tell. It never throws. */
export async function finalFindings(machine: Machine): Promise<{ problems: Diagnosis[]; untold: string[] }> {
  const findings = await findAll(lastChecks, machine, longestWait);
  const untold = findings.filter((finding) => finding.result === 'could-not-tell' && !lastingProblem(finding));
  for (const { name, evidence } of untold) machine.log.info(`The check ${name} could not tell: ${evidence}`);
  return {
    problems: findings.flatMap((finding) => lastingProblem(finding) ?? []),
    untold: untold.map(({ name }) => name),
  };
}
