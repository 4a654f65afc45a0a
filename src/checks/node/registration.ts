import { kubeletCredential } from '../../bottlerocket/kubelet-files.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import { clusterApi } from '../../node/credentials.ts';
import type { Machine } from '../../node/machine.ts';
import { lookUpNode, marksOf, providerProblem } from '../../node/own-node.ts';
import { registrationRefusal } from '../../node/registration-refusal.ts';
import { type Finding, fine, found, skipped } from '../finding.ts';

export async function checkNode(machine: Machine): Promise<Finding> {
  if (!(await clusterApi(machine))) return skipped('No cluster is known here.');
  const { name, node, conflict } = await lookUpNode(machine);
  if (conflict) return found(conflict);
  const refusal = !node && (await registrationRefusal(machine));
  if (refusal) return found(refusal);
  if (!node && !kubeletCredential(machine.files)) {
    return skipped(`The kubelet has not joined yet; the name ${name} is free.`);
  }
  if (!node) return found(diagnose('node-not-registered', `The cluster has no Node ${name}.`));
  const problem = providerProblem(node);
  const role = marksOf(node).hasRole ? 'with' : 'without';
  return problem ? found(problem) : fine(`${name} is registered, ${role} the control-plane role.`);
}
