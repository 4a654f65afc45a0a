import { hostPort } from '../machine/network.ts';
import type { Release } from '../parts/kubernetes.ts';
import type { EtcdRelease } from '../real/etcd.ts';
import type { Tree } from '../stand-ins/settings-model.ts';

/** The name resolves only in a lab that has started this registry. */
export const REGISTRY = 'registry.lab.test';
export const CIPHERS = 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256';
export const PKI_FOLDER = '/var/lib/kubeadm/pki';
export const PAUSE_IMAGE = `${REGISTRY}/kubernetes/pause:3.10`;
export const KUBE_VIP_IMAGE = `${REGISTRY}/kube-vip/kube-vip:v1`;

export interface ClusterFacts {
  release: Release;
  etcdRelease: EtcdRelease;
  endpoint: string;
  ipv6: boolean;
  /** The client URLs of an external etcd, if there is one. */
  externalEtcd: string[];
}

/** A kubeadm document. Scenarios may set any key. */
export interface KubeadmDocument extends Tree {
  apiVersion: string;
  kind: string;
  nodeRegistration?: Tree;
  discovery?: Tree;
  controlPlane?: Tree;
}

export const kubernetesVersion = ({ version, minor }: Release) => `${version}-eks-1-${minor}-1`;

export const etcdImage = ({ version }: EtcdRelease) => ({
  imageRepository: `${REGISTRY}/etcd-io`,
  imageTag: `v${version}-eks-1`,
});

export function podImages({ release, etcdRelease }: Pick<ClusterFacts, 'release' | 'etcdRelease'>): string[] {
  const etcd = etcdImage(etcdRelease);
  const components = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
  return [
    ...[PAUSE_IMAGE, KUBE_VIP_IMAGE, `${etcd.imageRepository}/etcd:${etcd.imageTag}`],
    ...components.map((name) => `${REGISTRY}/kubernetes/${name}:${kubernetesVersion(release)}`),
  ];
}

/** Cluster API writes v1beta4 from 1.31. */
const apiVersion = ({ minor }: Release) => `kubeadm.k8s.io/${minor >= 31 ? 'v1beta4' : 'v1beta3'}`;

const args = ({ minor }: Release, values: Record<string, string>) =>
  minor >= 31 ? Object.entries(values).map(([name, value]) => ({ name, value })) : values;

/** Gives a component one more flag, in whichever form its `extraArgs` have. */
export function addArgument({ extraArgs }: { extraArgs: object }, name: string, value: string): void {
  if (Array.isArray(extraArgs)) extraArgs.push({ name, value });
  else Object.assign(extraArgs, { [name]: value });
}

/** EKS Anywhere turns learner mode off while it can, and Cluster API turns the kubelet's local mode on. */
export const featureGates = ({ minor }: Release): Record<string, boolean> => ({
  ...(minor >= 31 && minor < 36 && { ControlPlaneKubeletLocalMode: true }),
  ...(minor < 33 && { EtcdLearnerMode: false }),
});

/** EKS Anywhere's Cluster API leaves these in the documents, though kubeadm does not know them. */
const FOREIGN_KEYS = {
  bottlerocketBootstrap: { imageRepository: `${REGISTRY}/bottlerocket-bootstrap`, imageTag: 'v1' },
  pause: { imageRepository: `${REGISTRY}/kubernetes/pause`, imageTag: '3.10' },
  proxy: {},
  registryMirror: {},
};

const fileVolume = (name: string, file: string) => ({
  hostPath: `/var/lib/kubeadm/${file}`,
  mountPath: `/etc/kubernetes/${file}`,
  name,
  pathType: 'File',
  readOnly: true,
});

export function clusterConfiguration(facts: ClusterFacts): KubeadmDocument {
  const { release, etcdRelease, endpoint, ipv6, externalEtcd } = facts;
  const common = { profiling: 'false', 'tls-cipher-suites': CIPHERS };
  const auditLogs = '/var/log/kubernetes';
  const external = {
    caFile: `${PKI_FOLDER}/etcd/ca.crt`,
    certFile: `${PKI_FOLDER}/server-etcd-client.crt`,
    endpoints: externalEtcd,
    keyFile: `${PKI_FOLDER}/apiserver-etcd-client.key`,
  };
  const local = { ...etcdImage(etcdRelease), extraArgs: args(release, { 'cipher-suites': CIPHERS }) };
  return {
    apiVersion: apiVersion(release),
    kind: 'ClusterConfiguration',
    ...structuredClone(FOREIGN_KEYS),
    apiServer: {
      extraArgs: args(release, {
        ...(release.minor < 33 && { 'cloud-provider': 'external' }),
        'audit-policy-file': '/etc/kubernetes/audit-policy.yaml',
        'audit-log-path': `${auditLogs}/api-audit.log`,
        ...common,
      }),
      extraVolumes: [
        fileVolume('audit-policy', 'audit-policy.yaml'),
        { hostPath: auditLogs, mountPath: auditLogs, name: 'audit-log-dir', pathType: 'DirectoryOrCreate' },
      ],
    },
    certificatesDir: PKI_FOLDER,
    clusterName: 'lab',
    controlPlaneEndpoint: hostPort(endpoint, 6443),
    controllerManager: {
      extraArgs: args(release, { 'cloud-provider': 'external', ...common }),
      extraVolumes: [fileVolume('kubeconfig', 'controller-manager.conf')],
    },
    dns: { imageRepository: `${REGISTRY}/coredns`, imageTag: 'v1.11.3' },
    etcd: externalEtcd.length > 0 ? { external } : { local },
    featureGates: featureGates(release),
    imageRepository: `${REGISTRY}/kubernetes`,
    kubernetesVersion: kubernetesVersion(release),
    networking: ipv6
      ? { podSubnet: 'fd10::/56', serviceSubnet: 'fd96::/112' }
      : { podSubnet: '192.168.0.0/16', serviceSubnet: '10.96.0.0/12' },
    scheduler: { extraArgs: args(release, common), extraVolumes: [fileVolume('kubeconfig', 'scheduler.conf')] },
  };
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

const nodeRegistration = (release: Release, isControlPlane: boolean) => ({
  criSocket: '/var/run/containerd/containerd.sock',
  imagePullPolicy: 'IfNotPresent',
  kubeletExtraArgs: args(release, { 'anonymous-auth': 'false', 'cloud-provider': 'external', 'read-only-port': '0' }),
  name: '{{ ds.meta_data.hostname }}',
  ...(isControlPlane && { taints: [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }] }),
});

export function initConfiguration({ release }: ClusterFacts): KubeadmDocument {
  return {
    apiVersion: apiVersion(release),
    kind: 'InitConfiguration',
    localAPIEndpoint: {},
    nodeRegistration: nodeRegistration(release, true),
  };
}

export function joinConfiguration(
  { release, endpoint }: ClusterFacts,
  token: string,
  caHash: string,
  controlPlane: boolean,
): KubeadmDocument {
  return {
    apiVersion: apiVersion(release),
    kind: 'JoinConfiguration',
    ...structuredClone(FOREIGN_KEYS),
    ...(controlPlane && { controlPlane: { localAPIEndpoint: {} } }),
    discovery: { bootstrapToken: { apiServerEndpoint: hostPort(endpoint, 6443), caCertHashes: [caHash], token } },
    nodeRegistration: nodeRegistration(release, controlPlane),
  };
}
