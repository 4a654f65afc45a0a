import { etcdadmPkiPath, hostPaths, hostView, onHost } from '../../bottlerocket/paths.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { pkiPath, readManifest } from '../../kubeadm/outputs.ts';
import type { Machine } from '../../node/machine.ts';
import { requireAddress } from '../../node/profile.ts';
import type { FileReader } from '../../system/files.ts';
import { bareHost, httpsUrl } from '../../system/network/addresses.ts';
import type { Tls } from '../../system/network/http.ts';
import { isKeyPair } from '../../system/pki.ts';
import type { EtcdAccess } from '../client/gateway.ts';
import { etcdPod, parseEtcdManifest } from '../client/pod.ts';
import type { Installer } from '../health/judge.ts';
import { etcdadmData } from '../installers/etcdadm.ts';

/** Where this machine's etcd member is, or will be. */
export type EtcdSite = {
  installer: Installer;
  access: EtcdAccess;
  address: string;
  peerUrl: string;
  clientUrl: string;
  dataDir: string;
  /** Client URLs of other members, as far as this machine's files name them. */
  hints: string[];
};

const layouts = {
  kubeadm: { pki: pkiPath('etcd'), client: 'healthcheck-client', dataDir: hostView(hostPaths.etcd) },
  etcdadm: { pki: etcdadmPkiPath('').slice(0, -1), client: 'etcdctl-etcd-client', dataDir: etcdadmData },
};

export function readTls(files: FileReader, ...paths: [ca: string, cert: string, key: string]): Tls | undefined {
  const [ca, cert, key] = paths.map((path) => files.text(path));
  return ca && isKeyPair(cert, key) ? { ca, cert, key } : undefined;
}

/** Undefined on a machine that runs no etcd, and until one that does has its client certificate. */
export function etcdSite({ files, network, signal, profile }: Machine): EtcdSite | undefined {
  if (profile.etcd !== 'stacked' && profile.etcd !== 'etcdadm') return undefined;
  const installer = profile.etcd === 'stacked' ? 'kubeadm' : 'etcdadm';
  const { pki, client, dataDir } = layouts[installer];
  const tls = readTls(files, `${pki}/ca.crt`, `${pki}/${client}.crt`, `${pki}/${client}.key`);
  if (!tls) return undefined;
  const address = requireAddress(profile);
  const manifest =
    parseEtcdManifest(renderedManifest(files, etcdPod)) ?? parseEtcdManifest(readManifest(files, etcdPod));
  const peers = manifest?.initialPeerUrls.map((url) => httpsUrl(bareHost(url), 2379)) ?? [];
  return {
    installer,
    access: { network, tls, signal },
    address,
    peerUrl: httpsUrl(address, 2380),
    clientUrl: httpsUrl(address, 2379),
    dataDir: onHost(manifest?.dataDir ?? dataDir),
    hints: [...(profile.etcdadm?.endpoints ?? []), ...peers],
  };
}

export function requireSite(machine: Machine): EtcdSite {
  const site = etcdSite(machine);
  if (!site) throw new Error('This node has no etcd client certificate.');
  return site;
}
