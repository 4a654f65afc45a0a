import { describe, expect, test } from 'vitest';
import { isBootstrapToken, tokenId } from '../../../../src/input/user-data/token.ts';
import { accepted, refusal } from './outcomes.ts';
import * as samples from './samples.ts';

const { base64, ca, hash, init, initConfig, join, joinConfig, token, tokenDiscovery, worker, workerConfig } = samples;

test('reads an init config', () => {
  expect(accepted(init()).config).toEqual({
    apiVersion: 'kubeadm.k8s.io/v1beta4',
    documents: [expect.objectContaining({ proxy: {} }), expect.objectContaining({ kind: 'InitConfiguration' })],
    bindPort: 6443,
    skipPhases: [],
    endpoint: '192.0.2.10:6443',
    kubernetesVersion: 'v1.34.1-eks-1-34-1',
    serviceSubnet: '10.96.0.0/12',
    externalEtcd: false,
  });
});

test('reads external etcd, a given token, and the bind port as the port of a bare endpoint', () => {
  const config = initConfig
    .replace('  local:', '  external:')
    .replace(':6443', '')
    .replace('localAPIEndpoint: {}', `localAPIEndpoint: {bindPort: 8443}\nbootstrapTokens: [{token: ${token}}]`);
  expect(accepted(init(config)).config).toMatchObject({ externalEtcd: true, token, endpoint: '192.0.2.10:8443' });
});

test('reads a join config', () => {
  const config = joinConfig
    .replace('localAPIEndpoint: {}', 'localAPIEndpoint: {advertiseAddress: "fd00::5", bindPort: 7443}')
    .replace(/ {2}name:.*\n/, '')
    .replace('taints: []', 'taints: [{key: a, effect: NoSchedule, timeAdded: 2024-01-01T00:00:00Z}]');
  expect(accepted(join(config)).config).toMatchObject({
    advertiseAddress: 'fd00::5',
    bindPort: 7443,
    taints: [{ key: 'a', effect: 'NoSchedule' }],
    token,
    discovery: { token, caCertHashes: [hash] },
  });
  expect(accepted(worker()).config.taints).toEqual([]);
});

test.each(['cp-1', '1234', 'no'])('fills in the hostname %s, quoted or not', (hostname) => {
  for (const name of ['{{ ds.meta_data.hostname }}', '"{{ds.meta_data.hostname}}"']) {
    const { config, files } = accepted(worker(workerConfig.replace(/'\{\{.*/, name)), hostname);
    expect(config.documents[0].nodeRegistration.name).toBe(hostname);
    expect(files[0].content.toString()).toMatch(new RegExp(`name: "?${hostname}"?\n`));
  }
});

test.each([
  ['api.example', 'api.example:6443'],
  ['"[fd00::1]:443"', '[fd00::1]:443'],
  ['"[fd00::1]"', '[fd00::1]:6443'],
  ['fd00::1', '[fd00::1]:6443'],
])('the endpoint %s is %s, for kubeadm too', (written, endpoint) => {
  const { config } = accepted(worker(workerConfig.replace('192.0.2.10:6443', written)));
  expect([config.endpoint, config.documents[0].discovery.bootstrapToken.apiServerEndpoint]).toEqual([
    endpoint,
    endpoint,
  ]);
});

const patched = `${joinConfig}patches: {directory: /etc/kubernetes/patches}\n`;

test('accepts patches and phases that can be honoured', () => {
  expect(accepted(join(patched, { '/var/lib/kubeadm/patches/etcd.yaml': 'a: b' })).role).toBe('ControlPlaneJoin');
  expect(accepted(init(`${initConfig}skipPhases: [addon/kube-proxy]`)).config.skipPhases).toEqual(['addon/kube-proxy']);
});

test.each([
  ['no config', 'runcmd: WorkerJoin', /config-missing.*lacks it/],
  ["another role's file", init().replace('ControlPlaneInit', 'WorkerJoin'), /has \/tmp\/kubeadm.yaml instead/],
  ['the wrong kind', init(joinConfig), /wrong-kind.*holds JoinConfiguration/],
  ['a worker with controlPlane', worker(joinConfig), /wrong-kind.*has a controlPlane/],
  ['a control plane without', join(workerConfig), /wrong-kind.*has no controlPlane/],
  ['an old API', join(joinConfig.replace('v1beta3', 'v1beta2')), /unsupported.*v1beta2/],
  ['broken YAML', join('a: b: c'), /kubeadm-join-config.yaml line 1.*not valid YAML/],
  ['a malformed token', join(joinConfig.replace(token, `${token}x`)), /token-malformed/],
  ['a malformed init token', init(`${initConfig}bootstrapTokens: [{token: a.b}]`), /token-malformed/],
  ['a bad hash', join(joinConfig.replace(hash, 'sha256:ab')), /64 hex/],
  ['no hash', join(joinConfig.replace(`- ${hash}`, '')), /unsafeSkipCAVerification/],
  ['a bad port', join(joinConfig.replace(':6443', ':99999')), /host:port/],
  ['no discovery', join(joinConfig.replace(tokenDiscovery, '')), /exactly one/],
  ['another template', join(joinConfig.replace('.hostname', '.local_ipv4')), /local_ipv4.*not filled in/],
  ['a needed phase', join(`${joinConfig}skipPhases: [kubelet-start]`), /"kubelet-start" cannot be skipped/],
  ['patches without files', join(patched), /no file in the patches directory/],
  ['a kubelet patch', join(patched, { '/etc/kubernetes/patches/kubeletconfiguration0+strategic.yaml': '' }), /never/],
])('refuses %s', (_, input, expected) => expect(refusal(input)).toMatch(expected));

describe('discovery.file', () => {
  const embedded = `certificate-authority-data: ${base64(ca.crt)}`;
  const kubeconfig = (authority, user) => `current-context: now
contexts: [{name: now, context: {cluster: b, user: u}}]
clusters: [{name: a, cluster: {}}, {name: b, cluster: {server: "https://api.example:6443", ${authority}}}]
users: [{name: u, user: {${user}}}]`;
  const byFile = (content, { path = '/etc/kubernetes/d.conf', more = '' } = {}) =>
    worker(workerConfig.replace(tokenDiscovery, `discovery: {file: {kubeConfigPath: "${path}"}, ${more}}\n`), {
      '/etc/kubernetes/d.conf': content,
      '/var/lib/kubeadm/pki/ca.crt': ca.crt,
    });
  const more = `tlsBootstrapToken: ${token}`;

  test.each([
    ["the user's token", byFile(kubeconfig(embedded, `token: ${token}`))],
    ['a CA file and tlsBootstrapToken', byFile(kubeconfig('certificate-authority: pki/ca.crt', ''), { more })],
    [
      'cluster-info',
      byFile(`clusters: [{name: "", cluster: {server: "https://api.example:6443", ${embedded}}}]`, { more }),
    ],
  ])('works with %s', (_, input) => {
    expect(accepted(input).config).toMatchObject({ endpoint: 'api.example:6443', token, discoveryCa: ca.crt });
  });

  test.each([
    ['a URL', byFile('', { path: 'https://a.example/conf' }), /discovery.file is a URL/],
    ['a file from elsewhere', byFile('', { path: '/other' }), /not among write_files/],
    ['no token', byFile(kubeconfig(embedded, 'exec: {}')), /no bootstrap token/],
    ['no CA', byFile(kubeconfig('', ''), { more }), /no CA certificate/],
  ])('refuses %s', (_, input, expected) => expect(refusal(input)).toMatch(expected));
});

test('only the public half of a well-formed token is ever named', () => {
  expect([token, `${token}\n`, token.toUpperCase()].map(isBootstrapToken)).toEqual([true, false, false]);
  expect([token, token.slice(7)].map(tokenId)).toEqual(['abcdef', '(malformed)']);
});
