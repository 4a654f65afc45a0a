import { isIPv6 } from 'node:net';
import { onHost } from '../../bottlerocket/paths.ts';
import { isRealManifest, renderedManifest } from '../../bottlerocket/static-pods.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import { etcdPod, parseEtcdManifest } from '../../etcd/client/pod.ts';
import { advertisedBy, apiServerManifest } from '../../kubeadm/outputs.ts';
import { flagOf } from '../../kubernetes/manifest.ts';
import { type KubeNode, listNodes, readyCondition } from '../../kubernetes/resources.ts';
import { adminApi } from '../../node/credentials/api.ts';
import { describesThisMachine } from '../../node/identity/own-node.ts';
import { type Machine, nodeName, reusing } from '../../node/machine.ts';
import { kubeVip } from '../../node/pods/health.ts';
import { noAddress } from '../../node/profile.ts';
import { isRecordedAsFinished } from '../../node/state.ts';
import { bareHost, canonicalAddress } from '../../system/network/addresses.ts';
import { type Finding, fine, found, restAfter, skipped } from '../finding.ts';

export function checkAddresses(machine: Machine): Finding {
  const { kind, address } = machine.profile;
  const own = machine.network.ownAddresses().map(canonicalAddress);
  const listed = own.join(', ') || 'none';
  const settled = settledAddress(machine);
  if (settled && !own.includes(canonicalAddress(settled))) {
    return found(diagnose('address-lost', `This node was set up with ${settled}, but now has ${listed}.`));
  }
  const endpoint = settled ? undefined : endpointAtOwnAddress(machine);
  if (endpoint)
    return found(diagnose('address-in-use', `This machine has the address of ${endpoint}, which it is to join.`));
  if (kind === 'worker') return fine(`This machine has ${listed}.`);
  if (!address) return found(noAddress());
  if (!own.includes(address)) {
    return found(diagnose('wrong-address', `${address} would be advertised, but this machine has only ${listed}.`));
  }
  if (kind === 'etcd' && isIPv6(address)) {
    return found(diagnose('etcdadm-ipv6', `This machine would advertise ${address}.`));
  }
  return fine(`Advertising ${address}; this machine has ${listed}.`);
}

/** A machine at the endpoint's address would try to join itself. Once our kube-vip runs, it may rightly have it. */
function endpointAtOwnAddress({ files, network, profile }: Machine): string | undefined {
  if (isRealManifest(renderedManifest(files, kubeVip))) return undefined;
  const endpoints = profile.join ? [`https://${profile.join.endpoint}`] : (profile.etcdadm?.endpoints ?? []);
  const address = profile.address ?? network.defaultAddress();
  return endpoints.every((url) => bareHost(url) === address) ? endpoints[0] : undefined;
}

/** The address that etcd's member or a finished node was set up with. No run can change it. */
function settledAddress({ files }: Machine): string | undefined {
  const peerUrl = parseEtcdManifest(renderedManifest(files, etcdPod))?.peerUrl;
  if (peerUrl) return bareHost(peerUrl);
  if (!isRecordedAsFinished(files)) return undefined;
  // Bottlerocket chooses the kubelet's address at the first boot, and keeps it.
  const ofKubelet = /^NODE_IP=([\da-f.:]+)$/m.exec(files.text(onHost('/etc/kubernetes/kubelet/env')) ?? '')?.[1];
  return advertisedBy(renderedManifest(files, 'kube-apiserver')) ?? ofKubelet;
}

/** Whether the cluster knows another machine at our address. The join itself finds an etcd member that is there. */
export const checkAddressOwner = reusing(lookForOtherOwner, restAfter);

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
