import { kubeletCredential } from '../bottlerocket/kubelet-files.ts';
import type { JoinConfig } from '../input/user-data/user-data.ts';
import { readCa, readKubeconfig } from '../kubeadm/outputs.ts';
import type { Api } from '../kubernetes/api.ts';
import { discoverCa } from '../kubernetes/discovery.ts';
import { getNode } from '../kubernetes/resources.ts';
import { parseCertificate } from '../system/pki.ts';
import type { Machine } from './machine.ts';
import { readNewToken } from './new-token.ts';
import { nodeName } from './profile.ts';

/** The cluster's CA, from kubeadm's files or from the host's settings. */
export async function knownCa(machine: Machine): Promise<string | undefined> {
  const fromFile = readCa(machine.files);
  if (fromFile) return fromFile;
  const settings = await machine.host.kubernetes(machine);
  const fromSettings = Buffer.from(settings['cluster-certificate'] ?? '', 'base64').toString();
  return parseCertificate(fromSettings) && fromSettings;
}

/** The strongest credentials that this node has so far, if it has any. */
export async function clusterApi(machine: Machine): Promise<Api | undefined> {
  const { files, network, signal, profile } = machine;
  // On the first node, admin.conf has no rights until kubeadm has granted them.
  const admin = readKubeconfig(files, 'super-admin') ?? readKubeconfig(files, 'admin');
  if (admin) return { ...admin, network, signal };
  const credential = kubeletCredential(files);
  const server = (await machine.host.kubernetes(machine))['api-server']?.replace(/^(?!https?:)/, 'https://');
  const ca = await knownCa(machine);
  if (credential && server && ca) return { server, tls: { ca, cert: credential, key: credential }, network, signal };
  return profile.join && tokenApi(machine, profile.join);
}

export async function requireApi(machine: Machine): Promise<Api> {
  const api = await clusterApi(machine);
  if (!api) throw new Error('This node has no credentials for the cluster.');
  return api;
}

export function joinToken({ files }: Machine, join: JoinConfig): string {
  return readNewToken(files) ?? join.token;
}

/** Throws a BlockedError if the cluster does not take the token, or cannot be asked. */
export async function assertTokenWorks(machine: Machine, join: JoinConfig): Promise<void> {
  const api = await tokenApi(machine, join, true);
  await getNode(api, await nodeName(machine));
}

async function tokenApi(machine: Machine, join: JoinConfig, verifyDiscovery = false): Promise<Api> {
  const { files, network, signal } = machine;
  const connection = { server: `https://${join.endpoint}`, network, signal };
  let ca = (await knownCa(machine)) ?? join.discoveryCa;
  if (!ca || (verifyDiscovery && join.discovery)) {
    const { token = join.token, caCertHashes = [] } = join.discovery ?? {};
    ca = await discoverCa(connection, { token: readNewToken(files) ?? token, caCertHashes, knownCa: ca });
  }
  return { ...connection, tls: { ca }, token: joinToken(machine, join) };
}
