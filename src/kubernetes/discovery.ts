import { createHash, createHmac } from 'node:crypto';
import { BlockedError, diagnose } from '../diagnoses/diagnosis.ts';
import { tokenExpired } from '../diagnoses/new-token.ts';
import { parseCertificate } from '../system/pki.ts';
import { type Api, get } from './api.ts';
import { caOfKubeconfig } from './kubeconfig.ts';
import { configMapSchema } from './resources.ts';

export type Discovery = { token: string; caCertHashes: string[]; knownCa?: string };

/**
 * kubeadm's token discovery, so that a bad token is named at once instead of after its five minutes of retries.
 * No credential is sent; the CA is trusted for its signature by the token and its pin.
 */
export async function discoverCa(
  connection: Omit<Api, 'tls' | 'token'>,
  { token, caCertHashes, knownCa }: Discovery,
): Promise<string> {
  const { server } = connection;
  const api = { ...connection, tls: knownCa ? { ca: knownCa } : ('unverified' as const) };
  const info = await get(api, '/api/v1/namespaces/kube-public/configmaps/cluster-info', configMapSchema);
  const kubeconfig = info?.data.kubeconfig;
  if (!kubeconfig) throw new BlockedError(diagnose('endpoint-unreachable', `${server} has no cluster-info ConfigMap.`));
  const ca = caOfKubeconfig(kubeconfig);
  const pins = ca.split(/(?=-----BEGIN CERTIFICATE)/).map(pinOf);
  if (caCertHashes.length > 0 && !caCertHashes.some((hash) => pins.includes(hash.toLowerCase()))) {
    const seen = `The CA at ${server} has the pin ${pins.join(', ')}, which is not among caCertHashes.`;
    throw new BlockedError(diagnose('ca-mismatch', seen));
  }
  const [id, secret = ''] = token.split('.');
  const [header, , signature] = info.data[`jws-kubeconfig-${id}`]?.split('.') ?? [];
  const signed = `${header}.${Buffer.from(kubeconfig).toString('base64url')}`;
  if (createHmac('sha256', secret).update(signed).digest('base64url') !== signature) {
    throw new BlockedError(tokenExpired(token));
  }
  return ca;
}

function pinOf(pem: string): string {
  const key = parseCertificate(pem)?.publicKey.export({ type: 'spki', format: 'der' }) ?? '';
  return `sha256:${createHash('sha256').update(key).digest('hex')}`;
}
