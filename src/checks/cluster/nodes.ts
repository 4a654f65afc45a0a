import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import type { Standing } from '../../etcd/health/judge.ts';
import { type Finding, type Findings, fine, found, skipped, warning } from '../finding.ts';

/** How far one machine's bootstrap has come. `node` is missing until it has registered. */
export type Join = {
  name: string;
  role: string;
  state: string;
  standing?: Standing;
  diagnosis?: Diagnosis;
  node?: object;
};

/** A control plane that has joined. `notReady` is the reason that its Node gives. */
export type ControlPlane = { name: string; notReady?: string; unreadyPods: string[] };

export function checkJoins(joins: Join[]): Findings {
  const findings = joins.flatMap(judgeJoin);
  return findings.length > 0 ? findings : fine(`All ${joins.filter(({ node }) => node).length} Nodes have joined.`);
}

function judgeJoin({ name, role, state, standing, diagnosis }: Join): Finding[] {
  // The checks of etcd have the one cure for a dead member.
  if (standing === 'dead' && state !== 'finished' && state !== 'joined') {
    return [skipped(`The etcd member of ${name} is dead. See etcd-voters and etcd-learners.`)];
  }
  const isUnderWay = role === 'control-plane' && (state === 'running' || state === 'joining');
  if (!diagnosis) {
    const cure = 'Wait until it has finished; `nodes --watch` shows when.';
    return isUnderWay ? [found(diagnose('half-joined', `Control plane ${name} is still joining.`, { cure }))] : [];
  }
  const problem = diagnosis.id === 'half-joined' ? diagnosis : { ...diagnosis, place: `node ${name}` };
  return [role === 'worker' ? warning(problem) : found(problem)];
}

/** Cluster API adds no control plane while one is unhealthy, and a join needs the controller manager. */
export function checkControlPlanes(controlPlanes: ControlPlane[]): Findings {
  const problems = controlPlanes.flatMap((controlPlane) => illnessOf(controlPlane) ?? []);
  return problems.length > 0 ? problems.map(found) : fine('Each that has joined is Ready, and so are its pods.');
}

function illnessOf({ name, notReady, unreadyPods }: ControlPlane): Diagnosis | undefined {
  if (notReady) {
    const seen = `Node ${name} is not Ready: ${notReady}`;
    return diagnose('control-plane-unhealthy', seen, { action: { kind: 'describe-node', node: name } });
  }
  const [first] = unreadyPods;
  if (!first) return undefined;
  const seen = `On ${name}, these pods are missing or not ready: ${unreadyPods.join(', ')}.`;
  return diagnose('control-plane-unhealthy', seen, { action: { kind: 'describe-pod', pod: `${first}-${name}` } });
}
