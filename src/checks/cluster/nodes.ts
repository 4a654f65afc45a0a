import { DiagnosedError, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import type { Standing } from '../../etcd/health/judge.ts';
import { someOf } from '../../system/units.ts';
import { couldNotTell, type Finding, type Findings, fine, found, skipped, tooLate, warning } from '../finding.ts';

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
  if (findings.length > 0) return findings;
  const { length } = joins.filter(({ node }) => node);
  return fine(length === 1 ? 'The only Node has joined.' : `All ${length} Nodes have joined.`);
}

function judgeJoin({ name, role, state, standing, diagnosis }: Join): Finding[] {
  // The checks of etcd have the one cure for a dead member.
  if (standing === 'dead' && state !== 'finished' && state !== 'joined') {
    return [skipped(`The etcd member of ${name} is dead. See etcd-voters and etcd-learners.`)];
  }
  // The check of the Machines names this one.
  if (diagnosis?.id === 'machine-not-ready') return [];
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

export type Worker = { name: string; notReady?: string };

/** EKS Anywhere starts no upgrade while any Node is not Ready. */
export function checkWorkers(workers: Worker[]): Finding {
  const [first, ...others] = workers.filter(({ notReady }) => notReady);
  if (!first) return fine(`${workers.length} of ${workers.length} workers are Ready.`);
  const more = others.length > 0 ? `\nNot Ready either: ${someOf(others.map(({ name }) => name))}.` : '';
  const seen = `Node ${first.name} is not Ready: ${first.notReady}${more}`;
  return found(diagnose('worker-not-ready', seen, { action: { kind: 'describe-node', node: first.name } }));
}

/** What came of forwarding a port to the etcd pod of a Node. */
export type KubeletPath = { node: string } & (
  | { outcome: 'reached' | 'no-answer' }
  | { outcome: 'failed'; cause: Diagnosis }
);

/** Cluster API reaches stacked etcd through the API server and each kubelet, and holds a rollout while it cannot. */
export function checkKubeletPaths(paths: KubeletPath[]): Findings {
  if (paths.length === 0) return skipped('No Node that is Ready has an etcd pod.');
  const findings = paths.flatMap(judgeKubeletPath);
  return findings.length > 0 ? findings : fine(`The API server reaches the kubelets of ${paths.length} etcd pods.`);
}

/** The API server passes on a kubelet's refusal of its own certificate. */
const refusedByKubelet = /user=kube-apiserver-kubelet-client/;

function judgeKubeletPath(path: KubeletPath): Finding | [] {
  const stakes = 'Cluster API reaches etcd that way.';
  if (path.outcome === 'reached') return [];
  if (path.outcome !== 'failed') {
    const seen = `The API server's call to the kubelet of ${path.node} got no answer in time, as when port 10250 is dropped. ${stakes}`;
    return tooLate(seen, diagnose('kubelet-unreachable', seen));
  }
  const seen = `The API server cannot call the kubelet of ${path.node}: ${path.cause.seen}\n${stakes}`;
  if (refusedByKubelet.test(seen)) return found(diagnose('kubelet-access-denied', seen));
  if (path.cause.id !== 'node-unreachable') return couldNotTell(new DiagnosedError(path.cause));
  return found(diagnose(/x509:/.test(seen) ? 'kubelet-certificate-untrusted' : 'kubelet-unreachable', seen));
}
