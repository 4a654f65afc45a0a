/** kubeadm configs that each differ from a full, valid one in a single value. */

export type ConfigVersion = 'v1beta3' | 'v1beta4';
type Tree = { [key: string]: unknown };

export interface GeneratedConfig {
  /** What was changed. */
  label: string;
  role: 'ControlPlaneInit' | 'ControlPlaneJoin';
  /** JSON documents, so that no value depends on a dialect of YAML. */
  text: string;
}

const TOKEN = 'sample.0123456789abcdef';
const WRONG_TYPES = [7, true, 'some text', ['a'], { a: 'b' }];
const SUBNETS = [
  ...[0, 7, 8, 11, 12, 24, 25, 28, 29, 32, 33].map((prefix) => `10.0.0.0/${prefix}`),
  ...[47, 48, 64, 65, 107, 108, 124, 125, 129].map((prefix) => `fd00::/${prefix}`),
  ...['10.0.0.0/16,fd00::/56', 'fd00::/112,10.0.0.0/16', '10.0.0.0/16, fd00::/112', '10.0.0.0/16,10.1.0.0/16'],
  ...['10.0.0.0/16,', '10.0.0.0', '010.0.0.1/16', '10.0.0.256/16', ''],
];
const DNS_NAMES = ['A.example', '*.example', 'a.*.example', 'a_b', 'a-.example', 'a.', 'fd00::1', '', 'a'.repeat(64)];
const DURATIONS = ['0', '1.5h', '-1s', '5', '1d', ''];
const PATHS = ['relative/ca.crt', '/a', ''];

/** Values at the edges of kubeadm's rules, by the end of the path that they go to. */
const EDGE_VALUES: Record<string, unknown[]> = {
  podSubnet: SUBNETS,
  serviceSubnet: SUBNETS,
  dnsDomain: DNS_NAMES,
  'certSANs.0': [...DNS_NAMES, null],
  'peerCertSANs.0': ['A.example'],
  controlPlaneEndpoint: [
    'a.example',
    'A.example:1',
    'https://a.example',
    'a:0',
    'fd00::1',
    '[fd00::1]',
    '[fd00::1]:1',
    '',
  ],
  imageRepository: ['R.example:5000/a', 'r.example/A', 'https://r.example', 'r.example/', 'r.example/a:v1', 'a_b', ''],
  kubernetesVersion: ['v1.34', 'v1.034.0'],
  certificatesDir: PATHS,
  dataDir: PATHS,
  caCertPath: PATHS,
  caFile: PATHS,
  keyFile: PATHS,
  'endpoints.0': ['http://192.0.2.1:2379', '192.0.2.1:2379', 'HTTPS://a', null],
  certificateKey: ['ab', 'AB'.repeat(32), ''],
  criSocket: ['/run/a.sock', 'tcp://a:1', ''],
  encryptionAlgorithm: ['RSA-1024', 'ECDSA-P256', ''],
  ttl: DURATIONS,
  etcdAPICall: DURATIONS,
  usages: [[], ['signing'], ['authentication']],
  'groups.0': ['system:masters', 'system:bootstrappers:'],
  'bootstrapTokens.0': [
    { token: TOKEN, expires: '2099-01-01T00:00:00Z', ttl: '1h' },
    { token: TOKEN, expires: '2099-01-01' },
    { token: TOKEN, usages: ['signing'] },
  ],
  bindPort: [0, 65535, 65536, -1, 1.5],
  kubeletExtraArgs: [[{ value: 'a' }], [{ name: '' }], [{ name: 'a' }], [null], { '': 'a' }, { a: null }, [], {}],
};

function flags(version: ConfigVersion, given: Record<string, string>): unknown {
  return version === 'v1beta3' ? given : Object.entries(given).map(([name, value]) => ({ name, value }));
}

function clusterConfiguration(version: ConfigVersion, kubernetesVersion: string): Tree {
  const extraArgs = flags(version, { profiling: 'false' });
  const volume = { name: 'a', hostPath: '/a', mountPath: '/a', readOnly: true, pathType: 'File' };
  const isNew = version === 'v1beta4';
  return {
    kind: 'ClusterConfiguration',
    kubernetesVersion,
    clusterName: 'lab',
    controlPlaneEndpoint: '192.0.2.10:6443',
    certificatesDir: '/var/lib/kubeadm/pki',
    imageRepository: 'registry.example/kubernetes',
    networking: { dnsDomain: 'cluster.local', podSubnet: '192.168.0.0/16', serviceSubnet: '10.96.0.0/12' },
    apiServer: {
      certSANs: ['api.example'],
      extraArgs,
      extraVolumes: [volume],
      ...(isNew ? { extraEnvs: [{ name: 'A', value: 'b' }] } : { timeoutForControlPlane: '4m' }),
    },
    controllerManager: {},
    scheduler: {},
    dns: { imageTag: 'v1', ...(isNew && { disabled: false }) },
    etcd: { local: { dataDir: '/var/lib/etcd', peerCertSANs: ['a.example'], serverCertSANs: ['a.example'] } },
    featureGates: {},
    ...(isNew && { encryptionAlgorithm: 'RSA-2048', certificateValidityPeriod: '100h', proxy: { disabled: false } }),
  };
}

function nodeKeys(version: ConfigVersion): Tree {
  const nodeRegistration = {
    name: 'node',
    criSocket: 'unix:///run/containerd/containerd.sock',
    ignorePreflightErrors: ['Swap'],
    imagePullPolicy: 'Never',
    kubeletExtraArgs: flags(version, { 'read-only-port': '0' }),
  };
  return { nodeRegistration, ...(version === 'v1beta4' && { timeouts: { etcdAPICall: '2m' } }) };
}

const controlPlane = {
  certificateKey: 'ab'.repeat(32),
  localAPIEndpoint: { advertiseAddress: '192.0.2.11', bindPort: 6443 },
};

function initConfiguration(version: ConfigVersion): Tree {
  const token = { token: TOKEN, ttl: '1h', usages: ['authentication'], groups: ['system:bootstrappers:a'] };
  return { kind: 'InitConfiguration', ...nodeKeys(version), ...controlPlane, bootstrapTokens: [token] };
}

function joinConfiguration(version: ConfigVersion): Tree {
  const bootstrapToken = { apiServerEndpoint: '192.0.2.10:6443', token: TOKEN, unsafeSkipCAVerification: true };
  const discovery = { bootstrapToken, ...(version === 'v1beta3' && { timeout: '5m' }) };
  return { kind: 'JoinConfiguration', ...nodeKeys(version), controlPlane, discovery, caCertPath: '/a/ca.crt' };
}

function* pathsIn(value: unknown, path: string[] = []): Generator<string[]> {
  if (path.length > 0 && path[0] !== 'kind') yield path;
  if (typeof value !== 'object' || value === null) return;
  for (const [key, child] of Object.entries(value)) yield* pathsIn(child, [...path, key]);
}

function withValue(document: Tree, path: string[], value: unknown): Tree {
  const copy: Tree = JSON.parse(JSON.stringify(document));
  const parent = path.slice(0, -1).reduce((tree, key) => tree[key] as Tree, copy);
  parent[path.at(-1) ?? ''] = value;
  return copy;
}

/** Gives each value under `top` every wrong type and its edge values, one at a time. */
function* variations(document: Tree, top?: string): Generator<[string, Tree]> {
  for (const path of pathsIn(document)) {
    if (top && path[0] !== top) continue;
    const dotted = path.join('.');
    const original = path.reduce((tree, key) => tree[key] as Tree, document);
    const otherTypes = WRONG_TYPES.filter((value) => value.constructor !== original.constructor);
    const edges = Object.entries(EDGE_VALUES).flatMap(([end, values]) =>
      `.${dotted}`.endsWith(`.${end}`) ? values : [],
    );
    for (const value of [...otherTypes, ...edges]) {
      yield [`${dotted} = ${JSON.stringify(value)}`, withValue(document, path, value)];
    }
  }
}

function* clusterVariations(cluster: Tree, version: ConfigVersion): Generator<[string, Tree]> {
  yield ['nothing', cluster];
  yield* variations(cluster);
  const external = { endpoints: ['https://192.0.2.1:2379'], caFile: '/ca', certFile: '/crt', keyFile: '/key' };
  yield* variations({ ...cluster, etcd: { external } }, 'etcd');
  yield ['both kinds of etcd', { ...cluster, etcd: { local: {}, external } }];
  for (const flag of ['node-cidr-mask-size', 'node-cidr-mask-size-ipv4']) {
    for (const size of ['15', '16', '32', '33', 'big']) {
      yield [`${flag} = ${size}`, { ...cluster, controllerManager: { extraArgs: flags(version, { [flag]: size }) } }];
    }
  }
}

export function* generatedConfigs(version: ConfigVersion, kubernetesVersion: string): Generator<GeneratedConfig> {
  const config = (role: GeneratedConfig['role'], change: string, ...documents: Tree[]): GeneratedConfig => {
    const texts = documents.map((document) => JSON.stringify({ apiVersion: `kubeadm.k8s.io/${version}`, ...document }));
    return { label: `${version} ${role}: ${change}`, role, text: `${texts.join('\n---\n')}\n` };
  };
  const cluster = clusterConfiguration(version, kubernetesVersion);
  const init = initConfiguration(version);
  for (const [change, changed] of clusterVariations(cluster, version))
    yield config('ControlPlaneInit', change, changed, init);
  for (const [change, changed] of variations(init)) yield config('ControlPlaneInit', change, cluster, changed);
  for (const [change, changed] of variations(joinConfiguration(version)))
    yield config('ControlPlaneJoin', change, changed);
}
