import { diagnose } from '../../diagnoses/diagnosis.ts';
import { apiServerManifest } from '../../kubeadm/outputs.ts';
import { flagOf } from '../../kubernetes/manifest.ts';
import { type KubeNode, listNodes, readyCondition } from '../../kubernetes/resources.ts';
import { adminApi } from '../../node/credentials.ts';
import type { Machine } from '../../node/machine.ts';
import { describesThisMachine } from '../../node/own-node.ts';
import { nodeName } from '../../node/profile.ts';
import { bareHost, canonicalAddress } from '../../system/addresses.ts';
import { type Finding, fine, found, skipped } from '../finding.ts';
import { recentAnswer } from '../reuse.ts';

/** Whether the cluster knows another machine at our address. The join itself finds an etcd member that is there. */
export function checkAddressOwner(machine: Machine): Promise<Finding> {
  return recentAnswer(lookForOtherOwner, machine);
}

async function lookForOtherOwner(machine: Machine): Promise<Finding> {
  const { files, profile } = machine;
  const { address, etcd } = profile;
  const api = adminApi(machine);
  if (!api || !address) return skipped("Only a control plane that has its kubeconfig may list the cluster's Nodes.");
  const etcdServers = etcd === 'external' ? flagOf(apiServerManifest(files), 'etcd-servers') : undefined;
  if (etcdServers?.split(',').some((url) => bareHost(url) === address)) {
    return found(diagnose('address-in-use', `${address} is also the address of one of the cluster's etcd machines.`));
  }

  const holders = (await listNodes(api)).filter((node) => isAliveAt(node, address));
  const others = holders.filter((node) => !describesThisMachine(files, node));
  // A Node of another machine that has our name is reported as a duplicate name.
  const ownName = others.length > 0 && (await nodeName(machine));
  const other = others.find(({ metadata }) => metadata.name !== ownName);
  if (!other) return fine(`No other Node that is alive has ${address}.`);
  const seen = `${address} is also the address of Node ${other.metadata.name}, which the cluster counts as alive.`;
  return found(diagnose('address-in-use', seen));
}

/** DHCP reuses the address of a deleted machine. If its Node is left over, the cluster soon marks that as Unknown. */
function isAliveAt(node: KubeNode, address: string): boolean {
  const isAlive = ['True', 'False'].includes(readyCondition(node)?.status ?? '');
  return isAlive && node.status.addresses.some((entry) => canonicalAddress(entry.address) === address);
}
