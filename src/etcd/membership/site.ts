import { etcdadmPkiPath, hostPaths, hostView, onHost } from '../../bottlerocket/paths.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import type { Command, Shell } from '../../diagnoses/commands.ts';
import { pkiPath, readManifest } from '../../kubeadm/outputs.ts';
import type { Machine } from '../../node/machine.ts';
import { requireAddress } from '../../node/profile.ts';
import { bareHost, httpsUrl } from '../../system/addresses.ts';
import type { FileReader } from '../../system/files.ts';
import type { Tls } from '../../system/http.ts';
import { isKeyPair } from '../../system/pki.ts';
import type { EtcdAccess } from '../client/gateway.ts';
import { type Member, type MemberList, votersOf } from '../client/members.ts';
import { etcdPod, parseEtcdManifest } from '../client/pod.ts';
import { etcdadmData } from '../installers/etcdadm.ts';

export type Installer = 'kubeadm' | 'etcdadm';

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

const ctr = 'ctr -n k8s.io';
const etcdContainers = `${ctr} containers list -q 'labels."io.kubernetes.container.name"==etcd'`;
/** Bottlerocket has no etcdctl, so it is taken from the one etcd container that is running. */
const inEtcdContainer = `${ctr} tasks exec --exec-id etcdctl "$(${etcdContainers} | grep -Fx "$(${ctr} tasks list -q)")"`;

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

/** The command that removes a member. It goes through a voter that is neither that member nor among the `silent`. */
export function removeCommand(installer: Installer, list: MemberList, id: string, silent: string[] = []): string {
  return `${etcdctlCommand(installer, voterOtherThan(list, [id, ...silent]))} member remove ${id}`;
}

export function voterOtherThan(list: MemberList, avoided: string[]): Member | undefined {
  return votersOf(list).find(({ id, name }) => name && !avoided.includes(id));
}

/** The start of an etcdctl command that goes through this voter. Without one, it has placeholders. */
export function etcdctlCommand(installer: Installer, voter: Member | undefined): string {
  const pki = hostView(layouts[installer].pki);
  const tls = `--cacert ${pki}/ca.crt --cert ${pki}/server.crt --key ${pki}/server.key`;
  const etcdctl = `etcdctl --endpoints ${voter?.clientUrls[0] ?? 'ENDPOINT'} ${tls}`;
  return installer === 'kubeadm'
    ? `kubectl -n kube-system exec etcd-${voter?.name || 'NODE'} -- ${etcdctl}`
    : `${inEtcdContainer} ${etcdctl}`;
}

/** Where the commands of `etcdctlCommand` are typed. */
export function etcdctlShell(installer: Installer): Shell {
  return installer === 'kubeadm' ? 'workstation' : 'etcd-host';
}

export function removal(installer: Installer, list: MemberList, id: string, silent: string[] = []): Command {
  return { runsOn: etcdctlShell(installer), command: removeCommand(installer, list, id, silent) };
}
