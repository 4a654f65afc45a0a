import { isIPv6 } from 'node:net';
import { onHost } from '../../bottlerocket/paths.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import { etcdPod, parseEtcdManifest } from '../../etcd/client/pod.ts';
import { advertisedBy } from '../../kubeadm/outputs.ts';
import { isRealManifest } from '../../kubernetes/pull-pod.ts';
import type { Machine } from '../../node/machine.ts';
import { kubeVip } from '../../node/pods.ts';
import { noAddress } from '../../node/profile.ts';
import { isRecordedAsFinished } from '../../node/state.ts';
import { bareHost, canonicalAddress } from '../../system/addresses.ts';
import { type Finding, fine, found } from '../finding.ts';

type Inputs = Pick<Machine, 'files' | 'network' | 'profile'>;

export function checkAddresses(machine: Inputs): Finding {
  const { network, profile } = machine;
  const { kind, address } = profile;
  const own = network.ownAddresses().map(canonicalAddress);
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

/** Such a machine would ask itself to be let in. Once our kube-vip runs, it rightly has the endpoint's address at times. */
function endpointAtOwnAddress({ files, network, profile }: Inputs): string | undefined {
  if (isRealManifest(renderedManifest(files, kubeVip))) return undefined;
  const endpoints = profile.join ? [`https://${profile.join.endpoint}`] : (profile.etcdadm?.endpoints ?? []);
  const address = profile.address ?? network.defaultAddress();
  return endpoints.every((url) => bareHost(url) === address) ? endpoints[0] : undefined;
}

/** The address that no run can change any more. */
function settledAddress({ files }: Inputs): string | undefined {
  const peerUrl = parseEtcdManifest(renderedManifest(files, etcdPod))?.peerUrl;
  if (peerUrl) return bareHost(peerUrl);
  if (!isRecordedAsFinished(files)) return undefined;
  // Bottlerocket chooses the kubelet's address at the first boot, and keeps it.
  const ofKubelet = /^NODE_IP=([\da-f.:]+)$/m.exec(files.text(onHost('/etc/kubernetes/kubelet/env')) ?? '')?.[1];
  return advertisedBy(renderedManifest(files, 'kube-apiserver')) ?? ofKubelet;
}
