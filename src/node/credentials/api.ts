import { kubeletCredential } from '../../bottlerocket/kubelet-files.ts';
import type { JoinConfig } from '../../input/user-data/user-data.ts';
import { readCa, readKubeconfig } from '../../kubeadm/outputs.ts';
import type { Api } from '../../kubernetes/api.ts';
import { discoverCa } from '../../kubernetes/discovery.ts';
import { getNode } from '../../kubernetes/resources.ts';
import { parseCertificate } from '../../system/pki.ts';
import { type Machine, nodeName } from '../machine.ts';
import { readNewToken } from './new-token.ts';
import { caPairOf } from './signed.ts';

/** The cluster's CA, from kubeadm's files or from the host's settings. */
export async function knownCa(machine: Machine): Promise<string | undefined> {
  const fromFile = readCa(machine.files);
  if (fromFile) return fromFile;
  const settings = await machine.host.kubernetes(machine);
  const fromSettings = Buffer.from(settings['cluster-certificate'] ?? '', 'base64').toString();
  return parseCertificate(fromSettings) && fromSettings;
}

/** The cluster as its administrator, on a control plane that has its kubeconfigs. */
export function adminApi({ files, network, signal }: Machine): Api | undefined {
  // On the first node, admin.conf has no rights until kubeadm has granted them.
  const admin = readKubeconfig(files, 'super-admin') ?? readKubeconfig(files, 'admin');
  return admin && { ...admin, network, signal };
}

/** The strongest credentials that this node has so far, if it has any. */
export async function clusterApi(machine: Machine): Promise<Api | undefined> {
  const { files, profile } = machine;
  const admin = adminApi(machine);
  if (admin) return admin;
  const ofKubelet = kubeletCredential(files) && (await kubeletApi(machine));
  return ofKubelet || (profile.join && tokenApi(machine, profile.join));
}

/** The cluster as the kubelet reaches it: at its endpoint, with its certificate or else its token. */
export async function kubeletApi(machine: Machine): Promise<Api | undefined> {
  const { files, network, signal } = machine;
  const settings = await machine.host.kubernetes(machine);
  // A host that has lost its settings leaves the kubelet its certificate, but no endpoint.
  const endpoint = settings['api-server'] ?? machine.profile.join?.endpoint;
  const server = endpoint?.replace(/^(?!https?:)/, 'https://');
  const ca = await knownCa(machine);
  if (!server || !ca) return undefined;
  const credential = kubeletCredential(files);
  if (credential) return { server, tls: { ca, cert: credential, key: credential }, network, signal };
  const token = settings['bootstrap-token'];
  return token ? { server, tls: { ca }, token, canMakeToken: canMakeToken(machine), network, signal } : undefined;
}

const canMakeToken = ({ profile }: Machine): boolean => caPairOf(profile) !== undefined;

export async function requireApi(machine: Machine): Promise<Api> {
  const api = await clusterApi(machine);
  if (!api) throw new Error('This node has no credentials for the cluster.');
  return api;
}

export function joinToken({ files }: Machine, join: JoinConfig): string {
  return readNewToken(files) ?? join.token;
}

/** The cluster by the token, once that has passed discovery and a first request. Throws a BlockedError otherwise. */
export async function provenTokenApi(machine: Machine, join: JoinConfig): Promise<Api> {
  const api = await tokenApi(machine, join, true);
  await getNode(api, await nodeName(machine));
  return api;
}

async function tokenApi(machine: Machine, join: JoinConfig, verifyDiscovery = false): Promise<Api> {
  const { files, network, signal } = machine;
  const connection = { server: `https://${join.endpoint}`, canMakeToken: canMakeToken(machine), network, signal };
  let ca = (await knownCa(machine)) ?? join.discoveryCa;
  if (!ca || (verifyDiscovery && join.discovery)) {
    const { token = join.token, caCertHashes = [] } = join.discovery ?? {};
    ca = await discoverCa(connection, { token: readNewToken(files) ?? token, caCertHashes, knownCa: ca });
  }
  return { ...connection, tls: { ca }, token: joinToken(machine, join) };
}
