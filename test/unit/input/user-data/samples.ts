import { generateKeyPairSync, sign } from 'node:crypto';

export const token = 'abcdef.0123456789secret';
export const hash = `sha256:${'ab'.repeat(32)}`;
export const initPath = '/tmp/kubeadm.yaml';
export const joinPath = '/tmp/kubeadm-join-config.yaml';
export const pki = '/var/lib/kubeadm/pki';

export const base64 = (data) => Buffer.from(data).toString('base64');
export const wrapped = (data) => `${base64(data).replace(/.{64}/g, '$&\n').trimEnd()}\n`;

function der(tag, ...parts) {
  const body = Buffer.concat(parts);
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

/** A self-signed certificate, its key and its public key, in the PEM forms that Cluster API writes. */
function keyPair() {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 1024 });
  const sha256WithRsa = Buffer.from('300d06092a864886f70d01010b0500', 'hex');
  const name = der(0x30, der(0x31, der(0x30, Buffer.from('0603550403', 'hex'), der(0x0c, Buffer.from('test')))));
  const validity = der(0x30, der(0x17, Buffer.from('200101000000Z')), der(0x17, Buffer.from('490101000000Z')));
  const spki = publicKey.export({ type: 'spki', format: 'der' });
  const body = der(0x30, der(0x02, Buffer.from([1])), sha256WithRsa, name, validity, name, spki);
  const certificate = der(0x30, body, sha256WithRsa, der(0x03, Buffer.from([0]), sign('sha256', body, privateKey)));
  return {
    crt: `-----BEGIN CERTIFICATE-----\n${wrapped(certificate)}-----END CERTIFICATE-----\n`,
    key: privateKey.export({ type: 'pkcs1', format: 'pem' }),
    pub: publicKey.export({ type: 'spki', format: 'pem' }),
  };
}

export const ca = keyPair();
export const other = keyPair();

/** Laid out as Cluster API's Bottlerocket template does, down to the line of spaces that ends each file. */
export function cloudConfig(runcmd, files) {
  const entries = Object.entries(files).map(([path, content]) => {
    const mode = path.endsWith('.key') ? '0600' : '0640';
    const text = content.replace(/^/gm, '      ');
    return `-   path: ${path}\n    owner: root:root\n    permissions: '${mode}'\n    content: |\n${text}\n`;
  });
  return `## template: jinja\n#cloud-config\n\nwrite_files:\n${entries.join('')}runcmd: "${runcmd}"\n`;
}

export const initConfig = `---
apiServer:
  extraArgs:
  - name: profiling
    value: "false"
apiVersion: kubeadm.k8s.io/v1beta4
bottlerocketBootstrap:
  imageRepository: registry.example/bottlerocket-bootstrap
  imageTag: v1-34-1
certificatesDir: ${pki}
controlPlaneEndpoint: 192.0.2.10:6443
dns: {}
etcd:
  local:
    imageTag: v3.5.21-eks-1-34-1
kind: ClusterConfiguration
kubernetesVersion: v1.34.1-eks-1-34-1
networking:
  serviceSubnet: 10.96.0.0/12
proxy: {}

---
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {}
nodeRegistration:
  name: '{{ ds.meta_data.hostname }}'
  taints: null
`;

export const tokenDiscovery = `discovery:
  bootstrapToken:
    apiServerEndpoint: 192.0.2.10:6443
    caCertHashes:
    - ${hash}
    token: ${token}
`;

export const workerConfig = `apiVersion: kubeadm.k8s.io/v1beta3
bottlerocketAdmin: {}
${tokenDiscovery}kind: JoinConfiguration
nodeRegistration:
  name: '{{ ds.meta_data.hostname }}'
  taints: []
registryMirror: {}
`;

export const joinConfig = `${workerConfig}controlPlane:\n  localAPIEndpoint: {}\n`;

const certificates = {
  [`${pki}/ca.crt`]: ca.crt,
  [`${pki}/ca.key`]: ca.key,
  [`${pki}/sa.pub`]: other.pub,
  [`${pki}/sa.key`]: other.key,
};

export const init = (config = initConfig, files = {}) =>
  cloudConfig('ControlPlaneInit', { ...certificates, ...files, [initPath]: config });
export const join = (config = joinConfig, files = {}) =>
  cloudConfig('ControlPlaneJoin', { ...certificates, ...files, [joinPath]: config });
export const worker = (config = workerConfig, files = {}) =>
  cloudConfig('WorkerJoin', { ...files, [joinPath]: `---\n${config}` });
export const etcd = (runcmd) =>
  cloudConfig(runcmd, { '/var/lib/etcd/pki/ca.crt': ca.crt, '/var/lib/etcd/pki/ca.key': ca.key }).replace(
    'runcmd:',
    `-   path: /run/cluster-api/placeholder\n    content: "a placeholder"\nruncmd:`,
  );

/** A worker's user-data with one more write_files entry, given as flow YAML. */
export const withEntry = (entry) => worker().replace('write_files:\n', () => `write_files:\n- ${entry}\n`);

/** Has every table that EKS Anywhere can write. */
export const hostToml = (userData = join(), kubernetes = '') => `
[settings.host-containers.admin]
enabled = true
superpowered = true
user-data = "${base64('{"ssh":{}}')}"
[settings.host-containers.kubeadm-bootstrap]
enabled = true
superpowered = true
source = "registry.example/bottlerocket-bootstrap:v1-34-1"
user-data = "${base64(userData)}"

[settings.kubernetes]
cluster-domain = "cluster.local"
standalone-mode = true
authentication-mode = "tls"
server-tls-bootstrap = false
pod-infra-container-image = "registry.example/pause:v1"
allowed-unsafe-sysctls = ["net.core.somaxconn"]
cluster-dns-ip = ["10.96.0.10", "fd00::a"]
image-gc-high-threshold-percent = 85
max-pods = 50
${kubernetes}
[settings.kubernetes.eviction-hard]
"memory.available" = "10%"
[settings.network]
hostname = "cp-1"
https-proxy = "proxy.example:3128"
no-proxy = ["localhost",".svc"]
[settings.bootstrap-containers.second-interface]
essential = false
mode = "once"
[[settings.container-registry.mirrors]]
registry = "registry.example"
endpoint = ["https://mirror.example"]
[settings.pki.registry-mirror-ca]
data = "${base64(ca.crt)}"
trusted=true
[[settings.container-registry.credentials]]
registry = "mirror.example"
username = "admin"
password = "mirror-password"
[settings.kubernetes.node-labels]
"team" = "a"
[settings.kubernetes.node-taints]
"dedicated" = [":NoSchedule"]
[settings.ntp]
time-servers = ["time.example"]
[settings.kernel.sysctl]
"vm.max_map_count" = "262144"
[settings.boot]
reboot-to-reconcile = true
[settings.boot.kernel-parameters]
"console" = ["tty0"]
"quiet" = []
`;
