import { kubeletCredential, machineIdentity } from '../bottlerocket/kubelet.ts';
import { BlockedError, type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { getNode, type KubeNode } from '../kubernetes/resources.ts';
import { requireApi } from './cluster-access.ts';
import { kubeadmConfigOf, type Machine, nodeName } from './machine.ts';

const controlPlaneRole = 'node-role.kubernetes.io/control-plane';

/** This machine's Node, if it has registered. Throws a BlockedError if another machine's has the name. */
export async function ownNode(machine: Machine): Promise<KubeNode | undefined> {
  const name = await nodeName(machine);
  const node = await getNode(await requireApi(machine), name);
  if (!node || isOurs(node)) return node;
  const addresses = node.status.addresses.map(({ address }) => address).join(', ') || 'no address';
  const seen = `Node ${name} belongs to another machine (ID ${node.status.nodeInfo.machineID}; ${addresses}).`;
  throw new BlockedError(diagnose('duplicate-name', seen, { command: `kubectl delete node ${name}` }));
}

function isOurs({ status: { nodeInfo } }: KubeNode): boolean {
  const { machineId, systemUuid } = machineIdentity();
  if (nodeInfo.machineID.toLowerCase() === machineId) return true;
  // /etc is volatile, so a reboot may change the machine ID. A kubelet that never bootstrapped has no Node, though.
  const sameHardware = nodeInfo.systemUUID.toLowerCase() === systemUuid;
  return (sameHardware || !machineId) && kubeletCredential() !== undefined;
}

export function providerProblem({ metadata, spec }: KubeNode): Diagnosis | undefined {
  const awaitsProvider = spec.taints.some(({ key }) => key === 'node.cloudprovider.kubernetes.io/uninitialized');
  if (spec.providerID || !awaitsProvider) return undefined;
  const seen =
    `The cloud provider has not initialised Node ${metadata.name}: it has no providerID. We wait because, without one, ` +
    'Cluster API cannot match the Node to its Machine, and on deleting that would leave any etcd member behind.';
  return diagnose('no-provider-id', seen);
}

/** Why no member may be added or promoted now: Cluster API could not, or no longer would, remove it. */
export async function membershipGate(machine: Machine, needsProviderId: boolean): Promise<Diagnosis | undefined> {
  const [node, name] = [await ownNode(machine), await nodeName(machine)];
  if (!node) return diagnose('node-not-registered', `Node ${name} is gone, so no etcd member is added or promoted.`);
  if (node.spec.unschedulable) {
    return diagnose('node-cordoned', `Node ${name} is cordoned.`, { command: `kubectl uncordon ${name}` });
  }
  return needsProviderId ? providerProblem(node) : undefined;
}

export function marksOf({ metadata, spec }: KubeNode): { role: boolean; taint: boolean; byKubeadm: boolean } {
  return {
    role: controlPlaneRole in metadata.labels,
    taint: spec.taints.some(({ key }) => key === controlPlaneRole),
    // Cluster API sets the role label too, but only kubeadm sets this one.
    byKubeadm: 'node.kubernetes.io/exclude-from-external-load-balancers' in metadata.labels,
  };
}

export function wantsRoleTaint(machine: Machine): boolean {
  return kubeadmConfigOf(machine)?.taints?.some(({ key }) => key === controlPlaneRole) ?? true;
}
