import { kubeletCredential, machineIdentity } from '../bottlerocket/kubelet-files.ts';
import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { getNode, type KubeNode } from '../kubernetes/resources.ts';
import type { FileReader } from '../system/files.ts';
import { requireApi } from './credentials.ts';
import type { Machine } from './machine.ts';
import { nodeName, type Profile } from './profile.ts';

export const controlPlaneRole = 'node-role.kubernetes.io/control-plane';

/** This machine's Node if it has registered, or else the `conflict` if another machine's Node has its name. */
export type NodeLookup = { name: string; node?: KubeNode; conflict?: Diagnosis };

export async function lookUpNode(machine: Machine): Promise<NodeLookup> {
  const name = await nodeName(machine);
  const node = await getNode(await requireApi(machine), name);
  if (!node || isOurs(machine.files, node)) return { name, node };
  const addresses = node.status.addresses.map(({ address }) => address).join(', ') || 'no address';
  const seen = `Node ${name} belongs to another machine (ID ${node.status.nodeInfo.machineID}; ${addresses}).`;
  return { name, conflict: diagnose('duplicate-name', seen, { action: { kind: 'delete-node', node: name } }) };
}

export function isOurs(files: FileReader, node: { status: Pick<KubeNode['status'], 'nodeInfo'> }): boolean {
  const { nodeInfo } = node.status;
  const { machineId, systemUuid } = machineIdentity(files);
  if (nodeInfo.machineID.toLowerCase() === machineId) return true;
  // /etc is volatile, so a reboot may change the machine ID. Only a kubelet that has a certificate can own a Node.
  const sameHardware = nodeInfo.systemUUID.toLowerCase() === systemUuid;
  return (sameHardware || !machineId) && kubeletCredential(files) !== undefined;
}

export function nodeDeleted(name: string): Diagnosis {
  const cure =
    'If this machine is being deleted, do nothing. Otherwise restart the kubelet, which registers only when it starts.';
  return diagnose('node-not-registered', `Node ${name} has been deleted since it registered.`, {
    cure,
    action: { kind: 'restart-kubelet' },
  });
}

export function providerProblem({ metadata, spec }: KubeNode): Diagnosis | undefined {
  const awaitsProvider = spec.taints.some(({ key }) => key === 'node.cloudprovider.kubernetes.io/uninitialized');
  if (spec.providerID || !awaitsProvider) return undefined;
  const seen =
    `The cloud provider has not initialised Node ${metadata.name}: it has no providerID. We wait because, without one, ` +
    'Cluster API cannot match the Node to its Machine, and on deleting that would leave any etcd member behind.';
  return diagnose('no-provider-id', seen);
}

export type Marks = {
  hasRole: boolean;
  hasTaint: boolean;
  /** Cluster API sets the role label too, but only kubeadm excludes the Node from load balancers. */
  isExcluded: boolean;
};

/** What kubeadm's mark-control-plane puts on a Node. */
export function marksOf({ metadata, spec }: KubeNode): Marks {
  return {
    hasRole: controlPlaneRole in metadata.labels,
    hasTaint: spec.taints.some(({ key }) => key === controlPlaneRole),
    isExcluded: 'node.kubernetes.io/exclude-from-external-load-balancers' in metadata.labels,
  };
}

export function wantsRoleTaint({ kubeadm }: Profile): boolean {
  return kubeadm?.taints?.some(({ key }) => key === controlPlaneRole) ?? true;
}
