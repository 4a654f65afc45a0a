import { randomBytes } from 'node:crypto';
import { parse, stringify } from 'yaml';
import type { Release } from '../parts/kubernetes.ts';
import type { EtcdRelease } from '../real/etcd.ts';
import { until } from '../until.ts';
import type { Clients } from './clients.ts';
import { etcdImage, featureGates, type KubeadmDocument, kubernetesVersion } from './kubeadm-config.ts';

// What Cluster API does to a workload cluster as machines come and go.

const SECRETS = '/api/v1/namespaces/kube-system/secrets';
const KUBEADM_CONFIG = '/api/v1/namespaces/kube-system/configmaps/kubeadm-config';
const CLUSTER_INFO = '/api/v1/namespaces/kube-public/configmaps/cluster-info';

type ConfigMap = { data: Record<string, string> };

export const newToken = () => `${randomBytes(3).toString('hex')}.${randomBytes(8).toString('hex')}`;

/** Resolves once the token can be used for discovery, as it can long before a real machine has booted. */
export async function registerToken(clients: Clients, token: string): Promise<void> {
  const [id, secret] = token.split('.');
  const stringData = {
    'token-id': id,
    'token-secret': secret,
    // Cluster API keeps extending it until the machine has a Node.
    expiration: new Date(Date.now() + 86_400_000).toISOString().replace(/\.\d+/, ''),
    'usage-bootstrap-authentication': 'true',
    'usage-bootstrap-signing': 'true',
    'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
  };
  const body = { metadata: { name: `bootstrap-token-${id}` }, type: 'bootstrap.kubernetes.io/token', stringData };
  const create = () => clients.api('POST', SECRETS, body).catch(unless(409));
  await until(`token ${id} is created`, create);
  await until(`token ${id} has signed cluster-info`, () => isSigned(clients, token));
}

export async function deleteToken(clients: Clients, token: string): Promise<void> {
  const id = token.slice(0, 6);
  await until(`token ${id} is deleted`, () =>
    clients.api('DELETE', `${SECRETS}/bootstrap-token-${id}`).catch(unless(404)),
  );
  await until(`the signature of token ${id} is gone`, async () => !(await isSigned(clients, token)));
}

async function isSigned(clients: Clients, token: string): Promise<boolean> {
  return `jws-kubeconfig-${token.slice(0, 6)}` in (await clients.api<ConfigMap>('GET', CLUSTER_INFO)).data;
}

/** Joining nodes read the cluster's configuration from a ConfigMap, which Cluster API updates before a rollout. */
export async function editClusterConfiguration(
  clients: Clients,
  edit: (config: KubeadmDocument) => void,
): Promise<void> {
  const { data } = await clients.api<ConfigMap>('GET', KUBEADM_CONFIG);
  const config = parse(data.ClusterConfiguration ?? '');
  edit(config);
  await clients.api('PATCH', KUBEADM_CONFIG, { data: { ClusterConfiguration: stringify(config) } });
}

export function announceVersion(clients: Clients, release: Release, etcd: EtcdRelease): Promise<void> {
  return editClusterConfiguration(clients, (config) => {
    config.kubernetesVersion = kubernetesVersion(release);
    config.featureGates = featureGates(release);
    const { local } = (config.etcd ?? {}) as { local?: { imageTag?: string } };
    if (local?.imageTag) Object.assign(local, etcdImage(etcd));
  });
}

/** Takes one HTTP status for success. */
export const unless = (status: number) => (error: Error) => {
  if (!error.message.includes(`HTTP ${status}`)) throw error;
  return true as const;
};
