import { fine, found } from '../../../checks/finding.ts';
import { type Diagnosis, diagnose } from '../../../diagnoses/diagnosis.ts';
import { components } from '../../../kubeadm/outputs.ts';
import type { NodeRow } from '../nodes/rows.ts';
import { isControlPlane, podsOn, type Sight, signsOfUnfinishedJoin, wasMarkedByKubeadm } from '../nodes/standing.ts';
import { type ClusterNode, conditionOf, isReady, podsOf } from '../objects.ts';
import { type PreflightCheck, type Verdict, warning } from './subject.ts';

export const checkJoins: PreflightCheck = async ({ look, etcd }) => {
  const { rows } = await look;
  // Without etcd's members, a control plane may be a learner. This throws the reason why they are not known.
  if (rows.some(({ state }) => state === 'unknown')) await etcd;
  const verdicts = rows.flatMap(judgeRow);
  return verdicts.length > 0 ? verdicts : fine(`All ${rows.filter(({ node }) => node).length} Nodes have joined.`);
};

function judgeRow({ name, role, state, diagnosis }: NodeRow): Verdict[] {
  const isUnderWay = role === 'control-plane' && (state === 'running' || state === 'joining');
  if (!diagnosis) {
    const cure = 'Wait until it has finished; `nodes --watch` shows when.';
    return isUnderWay ? [found(diagnose('half-joined', `Control plane ${name} is still joining.`, { cure }))] : [];
  }
  const problem = diagnosis.id === 'half-joined' ? diagnosis : { ...diagnosis, place: `node ${name}` };
  return [role === 'worker' ? warning(problem) : found(problem)];
}

/** Cluster API adds no control plane while one is unhealthy, and a join needs the controller manager. */
export const checkControlPlanes: PreflightCheck = async ({ look }) => {
  const { sight } = await look;
  const controlPlanes = sight.nodes.filter((node) => isControlPlane(node, sight));
  if (controlPlanes.length === 0) throw new Error('No Node is a control plane. Was this cluster made with kubeadm?');
  // One that is half joined is named by `joins`.
  const joined = controlPlanes.filter(
    (node) => wasMarkedByKubeadm(node) || signsOfUnfinishedJoin(node, sight).length === 0,
  );
  const problems = joined.flatMap((node) => illnessOf(node, sight) ?? []);
  return problems.length > 0 ? problems.map(found) : fine('Each that has joined is Ready, and so are its pods.');
};

function illnessOf(node: ClusterNode, sight: Sight): Diagnosis | undefined {
  const { name } = node.metadata;
  if (!isReady(node)) {
    const seen = `Node ${name} is not Ready: ${conditionOf(node, 'Ready')?.message || 'it gives no reason.'}`;
    return diagnose('control-plane-unhealthy', seen, { action: { kind: 'describe-node', node: name } });
  }
  const pods = podsOn(node, sight);
  const expected = [...components, ...(podsOf(sight.pods, 'etcd').length > 0 ? ['etcd'] : [])];
  const unready = expected.filter((component) => !podsOf(pods, component).some(isReady));
  if (unready.length === 0) return undefined;
  const seen = `On ${name}, these pods are missing or not ready: ${unready.join(', ')}.`;
  return diagnose('control-plane-unhealthy', seen, { action: { kind: 'describe-pod', pod: `${unready[0]}-${name}` } });
}
