import { stringify } from 'yaml';
import type { Settings } from '../stand-ins/settings-model.ts';
import {
  CIPHERS,
  type ClusterFacts,
  clusterConfiguration,
  etcdImage,
  initConfiguration,
  joinConfiguration,
  KUBE_VIP_IMAGE,
  type KubeadmDocument,
  PAUSE_IMAGE,
  PKI_FOLDER,
  type Taint,
} from './kubeadm-config.ts';
import { discoveryHash, type Pair, type Pki } from './pki.ts';

export type Role = 'init' | 'control-plane' | 'worker' | 'etcd-init' | 'etcd-join';

export interface UserFile {
  path: string;
  content: string;
  owner?: string;
  permissions?: string;
}

export interface UserDataHooks {
  /** Edits the InitConfiguration or JoinConfiguration and, on the first node, the ClusterConfiguration. */
  kubeadm?: (config: KubeadmDocument, cluster: KubeadmDocument) => void;
  /** Edits `write_files` in place. */
  files?: (files: UserFile[]) => void;
  /** Replaces the finished inner YAML. */
  userData?: (text: string) => string | Buffer;
}

const HEADER = '## template: jinja\n#cloud-config\n';
const AUDIT_POLICY = 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: None\n';

const yaml = (document: object) =>
  stringify(document, { sortMapEntries: true, indentSeq: false, lineWidth: 0, aliasDuplicateObjects: false });
const file = (path: string, content: string, permissions?: string): UserFile => ({
  path,
  content,
  owner: 'root:root',
  permissions,
});
const pairFiles = (stem: string, { cert, key }: Pair, extension = 'crt') => [
  file(`${stem}.${extension}`, cert, '0640'),
  file(`${stem}.key`, key, '0600'),
];

/** The host container's user-data, laid out as EKS Anywhere's bootstrap providers write it. */
export function innerUserData(
  role: Role,
  facts: ClusterFacts,
  pki: Pki,
  token: string,
  hooks: UserDataHooks,
): string | Buffer {
  const isEtcd = role === 'etcd-init' || role === 'etcd-join';
  const files = isEtcd ? pairFiles('/var/lib/etcd/pki/ca', pki.etcdCa) : kubeadmFiles(role, facts, pki, token, hooks);
  hooks.files?.(files);
  const placeholder = `-   path: /run/cluster-api/placeholder
    owner: root:root
    permissions: '0640'
    content: "This placeholder file is used to create the /run/cluster-api sub directory"`;
  const text = [
    isEtcd || role === 'init' ? HEADER : '',
    'write_files:',
    ...files.map(renderFile),
    ...(isEtcd ? [placeholder] : []),
    `runcmd: "${runcmd(role, facts)}"\n`,
  ].join('\n');
  return hooks.userData?.(text) ?? text;
}

/** The Bottlerocket settings around it. */
export function outerSettings(hostname: string, source: string, userData: string | Buffer, taints: Taint[]): Settings {
  const nodeTaints = taints.map(({ key, value = '', effect }) => [key, [`${value}:${effect}`]]);
  const encoded = Buffer.from(userData).toString('base64');
  return {
    'host-containers': { 'kubeadm-bootstrap': { enabled: true, superpowered: true, source, 'user-data': encoded } },
    kubernetes: {
      'cluster-domain': 'cluster.local',
      'standalone-mode': true,
      'authentication-mode': 'tls',
      'server-tls-bootstrap': false,
      'pod-infra-container-image': PAUSE_IMAGE,
      ...(taints.length > 0 && { 'node-taints': Object.fromEntries(nodeTaints) }),
    },
    network: { hostname },
  };
}

function renderFile({ path, owner, permissions, content }: UserFile): string {
  const keys = [
    `path: ${path}`,
    owner && `owner: ${owner}`,
    permissions && `permissions: '${permissions}'`,
    'content: |',
  ];
  return `-   ${keys.filter(Boolean).join('\n    ')}\n      ${content.replaceAll('\n', '\n      ')}`;
}

function runcmd(role: Role, { externalEtcd, etcdRelease }: ClusterFacts): string {
  const { imageRepository, imageTag } = etcdImage(etcdRelease);
  const etcd = `${imageRepository}/etcd ${imageTag.slice(1)} ${CIPHERS}`;
  return {
    init: 'ControlPlaneInit',
    'control-plane': 'ControlPlaneJoin',
    worker: 'WorkerJoin',
    'etcd-init': `EtcdadmInit ${etcd}`,
    'etcd-join': `EtcdadmJoin ${etcd} ${externalEtcd.join()}`,
  }[role];
}

function kubeadmFiles(role: Role, facts: ClusterFacts, pki: Pki, token: string, hooks: UserDataHooks): UserFile[] {
  const cluster = clusterConfiguration(facts);
  const config =
    role === 'init'
      ? initConfiguration(facts)
      : joinConfiguration(facts, token, discoveryHash(pki.ca), role !== 'worker');
  hooks.kubeadm?.(config, cluster);
  if (role === 'worker') return [file('/tmp/kubeadm-join-config.yaml', `---\n${yaml(config)}`, '0640')];

  const externalEtcd = [
    file(`${PKI_FOLDER}/etcd/ca.crt`, pki.etcdCa.cert, '0640'),
    file(`${PKI_FOLDER}/server-etcd-client.crt`, pki.etcdClient.cert, '0640'),
    file(`${PKI_FOLDER}/apiserver-etcd-client.key`, pki.etcdClient.key, '0600'),
  ];
  return [
    ...pairFiles(`${PKI_FOLDER}/ca`, pki.ca),
    ...(facts.externalEtcd.length > 0 ? externalEtcd : pairFiles(`${PKI_FOLDER}/etcd/ca`, pki.etcdCa)),
    ...pairFiles(`${PKI_FOLDER}/front-proxy-ca`, pki.frontProxyCa),
    ...pairFiles(`${PKI_FOLDER}/sa`, pki.serviceAccount, 'pub'),
    ...controlPlaneFiles(facts.endpoint),
    role === 'init'
      ? file('/tmp/kubeadm.yaml', `---\n${yaml(cluster)}\n---\n${yaml(config)}`, '0640')
      : file('/tmp/kubeadm-join-config.yaml', yaml(config), '0640'),
  ];
}

/** The files that EKS Anywhere adds to a control plane's user-data. */
export function controlPlaneFiles(endpoint: string): UserFile[] {
  return [
    file('/etc/kubernetes/manifests/kube-vip.yaml', yaml(kubeVipPod(endpoint))),
    file('/etc/kubernetes/audit-policy.yaml', AUDIT_POLICY),
  ];
}

function kubeVipPod(address: string): object {
  const election = {
    vip_leaderelection: 'true',
    vip_leaseduration: '15',
    vip_renewdeadline: '10',
    vip_retryperiod: '2',
  };
  const env = { vip_arp: 'true', port: '6443', cp_enable: 'true', cp_namespace: 'kube-system', ...election, address };
  const container = {
    name: 'kube-vip',
    image: KUBE_VIP_IMAGE,
    imagePullPolicy: 'IfNotPresent',
    args: ['manager'],
    env: Object.entries(env).map(([name, value]) => ({ name, value })),
    securityContext: { capabilities: { add: ['NET_ADMIN', 'NET_RAW'] } },
    volumeMounts: [{ mountPath: '/etc/kubernetes/admin.conf', name: 'kubeconfig' }],
  };
  const volume = { name: 'kubeconfig', hostPath: { path: '/var/lib/kubeadm/admin.conf', type: 'File' } };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { creationTimestamp: null, name: 'kube-vip', namespace: 'kube-system' },
    spec: { containers: [container], hostNetwork: true, volumes: [volume] },
    status: {},
  };
}
