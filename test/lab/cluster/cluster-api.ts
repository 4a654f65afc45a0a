import { randomBytes } from 'node:crypto';
import { parse, stringify } from 'yaml';
import type { Release } from '../parts/kubernetes.ts';
import type { EtcdRelease } from '../real/etcd.ts';
import { until } from '../until.ts';
import type { Clients } from './clients.ts';
import { type Etcd, peerUrl } from './etcd.ts';
import { etcdImage, featureGates, kubernetesVersion } from './kubeadm-config.ts';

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

/** The first act of a rolling upgrade: joining nodes read the version from this ConfigMap. */
export async function announceVersion(clients: Clients, release: Release, etcd: EtcdRelease): Promise<void> {
  const { data } = await clients.api<ConfigMap>('GET', KUBEADM_CONFIG);
  const config = {
    ...parse(data.ClusterConfiguration ?? ''),
    kubernetesVersion: kubernetesVersion(release),
    featureGates: featureGates(release),
  };
  if (config.etcd?.local?.imageTag) Object.assign(config.etcd.local, etcdImage(etcd));
  await clients.api('PATCH', KUBEADM_CONFIG, { data: { ClusterConfiguration: stringify(config) } });
}

/** Moves leadership away from the machine's member, then removes it. */
export async function removeMember(etcd: Etcd, name: string, address: string): Promise<void> {
  const removed = async () => {
    const members = await etcd.members();
    const member = members.find((one) => one.name === name || (!one.name && one.peerURLs.includes(peerUrl(address))));
    if (!member) return true;
    const heir = members.find((one) => one !== member && !one.isLearner && one.name);
    if (!heir) throw new Error(`${name} is the last voter`);
    const heirAddress = new URL(heir.peerURLs[0] ?? '').hostname.replace(/[[\]]/g, '');
    const { leader } = await etcd.call<{ leader: string }>('/v3/maintenance/status', {}, heirAddress);
    if (leader === member.id) await etcd.call('/v3/maintenance/transfer-leadership', { targetID: heir.id }, address);
    await etcd.call('/v3/cluster/member/remove', { ID: member.id }, heirAddress);
    return true;
  };
  await until(`the etcd member of ${name} is removed`, removed, 60_000, 250);
}

/** Takes one HTTP status for success. */
export const unless = (status: number) => (error: Error) => {
  if (!error.message.includes(`HTTP ${status}`)) throw error;
  return true as const;
};
