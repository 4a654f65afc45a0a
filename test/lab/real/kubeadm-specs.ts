import { CIPHERS, type ClusterFacts, clusterConfiguration, PAUSE_IMAGE } from '../cluster/kubeadm-config.ts';
import { controlPlaneFiles } from '../cluster/user-data.ts';

// The KubeadmConfig specs that EKS Anywhere gives the bootstrap provider for Bottlerocket on vSphere.

const CONTROL_PLANE_TAINT = { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' };
const KUBELET_ARGS = {
  'cloud-provider': 'external',
  'read-only-port': '0',
  'anonymous-auth': 'false',
  'tls-cipher-suites': CIPHERS,
};
const COMMON = {
  format: 'bottlerocket',
  users: [{ name: 'ec2-user', sshAuthorizedKeys: ['ssh-ed25519 AAAA lab'], sudo: 'ALL=(ALL) NOPASSWD:ALL' }],
};

function image(name: string): object {
  const [imageRepository, imageTag] = name.split(':');
  return { imageRepository, imageTag };
}

const images = (hostImage: string) => ({ pause: image(PAUSE_IMAGE), bottlerocketBootstrap: image(hostImage) });

const nodeRegistration = (taints: object[]) => ({
  name: '{{ ds.meta_data.hostname }}',
  criSocket: '/var/run/containerd/containerd.sock',
  kubeletExtraArgs: Object.entries(KUBELET_ARGS).map(([name, value]) => ({ name, value })),
  taints,
});

export function controlPlaneConfig(facts: ClusterFacts, hostImage: string): object {
  // Cluster API fills in the rest: the version, the endpoint, the networks and the feature gates.
  const { apiServer, controllerManager, scheduler, etcd, dns, imageRepository, certificatesDir } =
    clusterConfiguration(facts);
  const components = { apiServer, controllerManager, scheduler, etcd, dns };
  const registration = nodeRegistration([CONTROL_PLANE_TAINT]);
  return {
    ...COMMON,
    clusterConfiguration: { ...components, imageRepository, certificatesDir, ...images(hostImage) },
    initConfiguration: { nodeRegistration: registration },
    joinConfiguration: { nodeRegistration: registration, ...images(hostImage) },
    files: controlPlaneFiles(facts.endpoint),
  };
}

export function workerConfig(hostImage: string): object {
  return { ...COMMON, joinConfiguration: { nodeRegistration: nodeRegistration([]), ...images(hostImage) } };
}
