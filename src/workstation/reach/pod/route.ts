import { isIP } from 'node:net';
import { DiagnosedError, type Diagnosis, diagnose } from '../../../diagnoses/diagnosis.ts';
import { nearest } from '../../../input/nearest.ts';
import { diagnosisOf } from '../cluster.ts';
import { ServerError } from '../failures.ts';
import { type ClusterNode, conditionOf } from '../objects.ts';

/** The Node of that name, provided that a pod of ours could run on it. */
export function findReachableNode(nodes: ClusterNode[], name: string, clusterName: string): ClusterNode {
  const node = nodes.find(({ metadata }) => metadata.name === name);
  if (!node) {
    const names = nodes.map(({ metadata }) => metadata.name);
    const suggestion = names.length > 0 ? ` The nearest name is ${nearest(name, names)}.` : '';
    throw new DiagnosedError(diagnose('no-such-node', `${clusterName} has no Node "${name}".${suggestion}`));
  }
  const { osImage } = node.status.nodeInfo;
  if (!/bottlerocket/i.test(osImage)) {
    throw new DiagnosedError(diagnose('not-bottlerocket', `${name} runs ${osImage || 'an unknown system'}.`));
  }
  // A Node that is merely not Ready, for want of a network plugin, still runs a pod on the host's network.
  const ready = conditionOf(node, 'Ready');
  if (ready?.status === 'Unknown') {
    const seen = `The kubelet of ${name} has not reported since ${ready.lastHeartbeatTime}.`;
    throw new DiagnosedError(diagnose('node-unreachable', seen));
  }
  return node;
}

const needingSsh: Diagnosis['id'][] = [
  'cluster-unreachable',
  'node-unreachable',
  'no-such-node',
  'not-admitted',
  'pod-not-started',
];

export function needsSsh(error: unknown): boolean {
  return error instanceof ServerError || needingSsh.includes(diagnosisOf(error).id);
}

/** The commands that do the same work without the cluster: a login, and then what to type in the admin container. */
export function sshRoute(nodes: ClusterNode[], name: string, commands: string[]): string[] {
  const node = nodes.find(({ metadata }) => metadata.name === name);
  const address = node?.status.addresses.find((entry) => isIP(entry.address))?.address;
  return [`ssh -i KEY ec2-user@${address ?? 'ADDRESS'}`, ...commands];
}
