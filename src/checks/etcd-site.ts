import { join } from 'node:path';
import { hostPaths, hostView, onHost } from '../bottlerocket/paths.ts';
import { renderedManifest } from '../bottlerocket/static-pods.ts';
import { type MemberList, votersOf } from '../etcd/members.ts';
import { etcdPod, parseEtcdManifest } from '../etcd/pod.ts';
import { etcdadmData } from '../etcdadm/etcdadm.ts';
import { pkiPath, readManifest } from '../kubeadm/outputs.ts';
import { readFile } from '../system/files.ts';
import type { Tls } from '../system/http.ts';
import { bareHost, httpsUrl } from '../system/network.ts';
import { isKeyPair } from '../system/pki.ts';
import { advertiseAddress } from './address.ts';
import type { Machine } from './machine.ts';

/** Where this machine's etcd member is, or will be. */
export type EtcdSite = {
  kind: 'stacked' | 'etcdadm';
  tls: Tls;
  address: string;
  peerUrl: string;
  clientUrl: string;
  dataDir: string;
  /** Client URLs of other members, as far as this machine's files name them. */
  hints: string[];
};

export const etcdadmPkiPath = (name: string): string => join(hostPaths.etcd, 'pki', name);

export function readTls(caPath: string, certPath: string, keyPath = certPath.replace(/crt$/, 'key')): Tls | undefined {
  const [ca, cert, key] = [caPath, certPath, keyPath].map(readFile);
  return ca && isKeyPair(cert, key) ? { ca, cert, key } : undefined;
}

/** Undefined until this machine has an etcd client certificate, and for ever on one that runs no etcd. */
export function etcdSite(machine: Machine): EtcdSite | undefined {
  const stacked = readTls(pkiPath('etcd/ca.crt'), pkiPath('etcd/healthcheck-client.crt'));
  const tls = stacked ?? readTls(etcdadmPkiPath('ca.crt'), etcdadmPkiPath('etcdctl-etcd-client.crt'));
  if (!tls) return undefined;
  const address = advertiseAddress(machine);
  const manifest = parseEtcdManifest(renderedManifest(etcdPod)) ?? parseEtcdManifest(readManifest(etcdPod));
  const peers = manifest?.initialPeerUrls.map((url) => httpsUrl(bareHost(url), 2379)) ?? [];
  return {
    kind: stacked ? 'stacked' : 'etcdadm',
    tls,
    address,
    peerUrl: httpsUrl(address, 2380),
    clientUrl: httpsUrl(address, 2379),
    dataDir: onHost(manifest?.dataDir ?? (stacked ? hostView(hostPaths.etcd) : etcdadmData)),
    hints: [...(machine.userData?.role === 'EtcdadmJoin' ? machine.userData.config.endpoints : []), ...peers],
  };
}

export function requireSite(machine: Machine): EtcdSite {
  const site = etcdSite(machine);
  if (!site) throw new Error('This node has no etcd client certificate.');
  return site;
}

/** The command that removes a member, through a voter other than it, and other than any that is `silent`. */
export function removeCommand(kind: EtcdSite['kind'], list: MemberList, id: string, silent: string[] = []): string {
  const voter = votersOf(list).find((member) => member.name && member.id !== id && !silent.includes(member.id));
  const pki = hostView(kind === 'stacked' ? pkiPath('etcd') : etcdadmPkiPath(''));
  const tls = `--cacert ${pki}/ca.crt --cert ${pki}/server.crt --key ${pki}/server.key`;
  const etcdctl = `etcdctl --endpoints ${voter?.clientUrls[0] ?? 'ENDPOINT'} ${tls} member remove ${id}`;
  return kind === 'stacked' ? `kubectl -n kube-system exec etcd-${voter?.name ?? 'NODE'} -- ${etcdctl}` : etcdctl;
}
