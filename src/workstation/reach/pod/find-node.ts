import { DiagnosedError, diagnose } from '../../../diagnoses/diagnosis.ts';
import { nearest } from '../../../input/nearest.ts';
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
