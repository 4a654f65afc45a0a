import { kubeletCredential } from '../bottlerocket/kubelet.ts';
import { tokenId } from '../input/user-data/token.ts';
import type { JoinConfig } from '../input/user-data/user-data.ts';
import { readCa, readKubeconfig } from '../kubeadm/outputs.ts';
import { type Api, call } from '../kubernetes/api.ts';
import { discoverCa } from '../kubernetes/discovery.ts';
import { getNode } from '../kubernetes/resources.ts';
import { parseCertificate } from '../system/pki.ts';
import { type Finding, fine, joinConfigOf, type Machine, nodeName, skipped } from './machine.ts';
import { readNewToken } from './new-token.ts';

/** The cluster's CA, from kubeadm's files or from the host's settings. */
export async function knownCa(machine: Machine): Promise<string | undefined> {
  const settings = await machine.host.kubernetes(machine);
  const fromSettings = Buffer.from(settings['cluster-certificate'] ?? '', 'base64').toString();
  return readCa() ?? (parseCertificate(fromSettings) && fromSettings);
}

/** The strongest credentials that this node has so far, if it has any. */
export async function clusterApi(machine: Machine): Promise<Api | undefined> {
  const { signal } = machine;
  // On the first node, admin.conf has no rights until kubeadm has granted them.
  const admin = readKubeconfig('super-admin') ?? readKubeconfig('admin');
  if (admin) return { ...admin, signal };
  const credential = kubeletCredential();
  const [server, ca] = [(await machine.host.kubernetes(machine))['api-server'], await knownCa(machine)];
  if (credential && server && ca) {
    return {
      server: server.replace(/^(?!https?:)/, 'https://'),
      tls: { ca, cert: credential, key: credential },
      signal,
    };
  }
  const join = joinConfigOf(machine);
  return join && tokenApi(machine, join);
}

export async function requireApi(machine: Machine): Promise<Api> {
  const api = await clusterApi(machine);
  if (!api) throw new Error('This node has no credentials for the cluster.');
  return api;
}

export function joinToken(join: JoinConfig): string {
  return readNewToken() ?? join.token;
}

async function tokenApi(machine: Machine, join: JoinConfig, verifyDiscovery = false): Promise<Api> {
  const { signal } = machine;
  const server = `https://${join.endpoint}`;
  let ca = (await knownCa(machine)) ?? join.discoveryCa;
  if (!ca || (verifyDiscovery && join.discovery)) {
    const { token = join.token, caCertHashes = [] } = join.discovery ?? {};
    ca = await discoverCa({ server, token: readNewToken() ?? token, caCertHashes, knownCa: ca }, signal);
  }
  return { server, tls: { ca }, token: joinToken(join), signal };
}

export async function checkToken(machine: Machine): Promise<Finding> {
  const join = joinConfigOf(machine);
  if (kubeletCredential()) return fine('No longer needed: the kubelet has its own certificate.');
  return join ? checkJoinToken(machine, join) : skipped('This role joins with no token.');
}

/** Throws a BlockedError if the cluster does not take the token, or cannot be asked. */
export async function checkJoinToken(machine: Machine, join: JoinConfig): Promise<Finding> {
  await getNode(await tokenApi(machine, join, true), await nodeName(machine));
  return fine(`The cluster accepts token ${tokenId(joinToken(join))}.`);
}

/** Throws a BlockedError if the endpoint does not answer. */
export async function checkEndpoint(machine: Machine): Promise<Finding> {
  const api = await clusterApi(machine);
  if (!api) return skipped('No cluster endpoint and credentials are known here.');
  await call(api, '/readyz');
  return fine(`${api.server} is ready.`);
}
