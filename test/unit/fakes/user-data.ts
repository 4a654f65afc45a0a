import { token } from './api-server.ts';
import { ca } from './credentials.ts';
import { pod } from './manifests.ts';

export const userFile = (path, content, owner = '') => ({
  path,
  content: Buffer.from(content),
  mode: 0o600,
  owner: owner || `${process.getuid()}:${process.getgid()}`,
});

const kubeadm = { apiVersion: 'kubeadm.k8s.io/v1beta4', bindPort: 6443, skipPhases: [], endpoint: '10.0.0.10:6443' };
const join = { ...kubeadm, documents: [{ kind: 'JoinConfiguration' }], token, discovery: { token, caCertHashes: [] } };
const etcdadm = { repository: 'registry.test/etcd', version: '3.5.21' };
const caFiles = (folder) => [userFile(`${folder}/ca.crt`, ca.cert), userFile(`${folder}/ca.key`, ca.key)];
const controlPlaneFiles = [...caFiles('/etc/kubernetes/pki'), ...caFiles('/etc/kubernetes/pki/etcd')];

export const kubeVipFile = userFile('/etc/kubernetes/manifests/kube-vip.yaml', pod('kube-vip'));

/** User-data as the reader gives it. Each takes changes to its config. */
export const userData = {
  init: (config, files = controlPlaneFiles) => ({
    role: 'ControlPlaneInit',
    files,
    config: { ...kubeadm, documents: [{ kind: 'InitConfiguration' }], kubernetesVersion: 'v1.34.3', ...config },
  }),
  controlPlane: (config, files = controlPlaneFiles) => ({
    role: 'ControlPlaneJoin',
    files,
    config: { ...join, ...config },
  }),
  worker: (config) => ({ role: 'WorkerJoin', files: [], config: { ...join, ...config } }),
  etcdInit: () => ({ role: 'EtcdadmInit', files: [], config: { ...etcdadm, endpoints: [] } }),
  etcdJoin: () => ({ role: 'EtcdadmJoin', files: [], config: { ...etcdadm, endpoints: ['https://10.0.0.1:2379'] } }),
};
