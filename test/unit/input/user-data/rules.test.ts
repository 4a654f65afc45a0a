import { describe, expect, test } from 'vitest';
import { oneLine } from '../../../../src/diagnoses/diagnosis.ts';
import { accepted, read, readByDoctor, readOnNode, refusal } from './outcomes.ts';
import { etcd, hostToml, init, initConfig, join, joinConfig, token, worker, workerConfig } from './samples.ts';

const warnings = (input) => read(input).warnings.map(oneLine);
const adding = (line) => hostToml(join(), line);
const labelled = (label) => hostToml().replace('"team" = "a"', label);
const named = (hostname, userData) => hostToml(userData).replace('"cp-1"', `"${hostname}"`);
const tainted = (taint) => hostToml().replace(':NoSchedule', taint);

const cluster = (lines, version = 'v1beta4') =>
  init(`apiVersion: kubeadm.k8s.io/${version}\nkind: ClusterConfiguration\n${lines}\n`);
const pods = (subnet, flag = '') =>
  cluster(`networking: {podSubnet: "${subnet}"}\ncontrollerManager: {extraArgs: {${flag}}}`, 'v1beta3');
const services = (subnet) => cluster(`networking: {serviceSubnet: "${subnet}"}`);
const external = (keys) => cluster(`etcd: {external: {${keys}}}`);
const at = (endpoint, networking = '') => cluster(`controlPlaneEndpoint: "${endpoint}"\nnetworking: {${networking}}`);
const gate = (minor, name) => cluster(`kubernetesVersion: v1.${minor}.0-eks-1\nfeatureGates: {${name}: false}`);
const http = (minor, url, version) =>
  cluster(`kubernetesVersion: v1.${minor}.0\netcd: {external: {caFile: /a, httpEndpoints: ["${url}"]}}`, version);
const withToken = (keys) => init(`${initConfig}bootstrapTokens: [{token: ${token}, ${keys}}]`);
const registration = (config, line) => config.replace('taints: []', line);

const broken = [
  ['a role label', labelled('"node-role.kubernetes.io/worker" = ""'), /node-label-reserved.*worker/],
  ['a k8s.io label', labelled('"a.k8s.io/b" = ""'), /node-label-reserved/],
  ['a label with a capital in its domain', labelled('"Example.com/a" = ""'), /This key is not a name/],
  ['a label with a long name', labelled(`${'a'.repeat(64)} = ""`), /This key is not a name/],
  ['a label value with a space', labelled('team = "a b"'), /node-labels.team: It is not a value/],
  ['a taint with no colon', tainted('NoSchedule'), /VALUE:EFFECT/],
  ['a taint with an unknown effect', tainted('a:Never'), /VALUE:EFFECT/],
  ['a hostname with a long part', named('a'.repeat(64)), /host-setting-invalid.*network.hostname/],
  ['a hostname with an empty part', named('a..b'), /host-setting-invalid.*network.hostname/],
  ['an override that starts with a dash', adding('hostname-override = "-a"'), /hostname-override/],
  ['a hostname too long for a Node', named(`${'a'.repeat(60)}.com`), /node-name-invalid/],
  ['a hostname that ends with a dash', named('a-'), /node-name-invalid/],
  ['a static pod key with a dot', adding('static-pods."a.b".enabled = false'), /static-pods.a.b: This key/],
  ['a container name with an underscore', hostToml().replace('second-interface', 'a_b'), /This key.*76/],
  ['a bad quantity', adding('container-log-max-size = "10MB"'), /quantity/],
  ['a bad threshold', hostToml().replace('10%', '110%'), /percentage/],
  ['a bad duration', adding('shutdown-grace-period = "30"'), /duration/],
  ['a number out of range', adding('log-level = 256'), /from 0 to 255/],
  ['a bad percentage', adding('image-gc-low-threshold-percent = 101'), /0 to 100/],
  ['flags as a mapping in v1beta4', cluster('scheduler: {extraArgs: {a: b}}'), /v1beta4 takes a list/],
  ['flags as a list in v1beta3', worker(registration(workerConfig, 'kubeletExtraArgs: []')), /takes a mapping/],
  ['a flag value that is a number', cluster('scheduler: {extraArgs: [{name: v, value: 2}]}'), /must be a string/],
  ['a pod subnet smaller than a node', pods('10.0.0.0/25'), /smaller than the \/24/],
  ['a pod subnet for too many nodes', pods('fd00::/47'), /over 16 bits/],
  ['a node mask that is no number', pods('10.0.0.0/16', 'node-cidr-mask-size-ipv4: x'), /not a whole number/],
  ['two subnets of one family', pods('10.0.0.0/16,10.1.0.0/16'), /one IPv4 and one IPv6/],
  ['a large service subnet', services('10.0.0.0/11'), /too large/],
  ['a tiny service subnet', services('10.0.0.0/29'), /too few/],
  ['an endpoint with a scheme', cluster('controlPlaneEndpoint: https://a.example'), /no scheme/],
  ['an endpoint among the Services', at('10.9.0.5:6443', 'serviceSubnet: 010.9.0.1/16'), /inside the service subnet/],
  ['an endpoint in the default service subnet', at('10.111.0.5'), /service subnet 10.96.0.0\/12/],
  ['an IPv6 endpoint among the Services', at('[fd00::5]:1', 'serviceSubnet: "10.0.0.0/16,fd00::/112"'), /fd00::5 lies/],
  ['an endpoint among the pods', at('10.9.0.5:6443', 'podSubnet: 10.9.0.0/16'), /inside the pod subnet/],
  ['a dropped gate', gate(33, 'EtcdLearnerMode'), /EtcdLearnerMode: kubeadm dropped this feature gate in 1.33/],
  ['a gate of a later kubeadm', gate(30, 'ControlPlaneKubeletLocalMode'), /from 1.31/],
  ['a gate that kubeadm never had', gate(34, 'constructor'), /no such feature gate/],
  ['an HTTP endpoint that is no URL', http(35, '10.0.0.5'), /httpEndpoints\[0]: It is not a URL/],
  ['a version with no patch', cluster('kubernetesVersion: v1.34'), /whole version/],
  ['both kinds of etcd', cluster('etcd: {local: {}, external: {}}'), /both local and external/],
  ['a certificate without its key', external('certFile: /a'), /needs certFile, keyFile/],
  ['plain HTTP with a CA', external('caFile: /a, endpoints: ["http://a"]'), /https URL/],
  ['ttl with expires', withToken('ttl: 1h, expires: "2099-01-01T00:00:00Z"'), /both ttl and expires/],
  ['a token that cannot authenticate', withToken('usages: [signing]'), /lacks authentication/],
  ["a control plane's bad taint", join(registration(joinConfig, 'taints: [{key: a, effect: b}]')), /NoSchedule/],
];

describe.each(broken)('%s', (_, input, expected) => {
  test('is refused by validate', () => expect(refusal(input)).toMatch(expected));

  test('is left to the real program by a run', () =>
    expect(readOnNode(input)).toMatchObject({ ok: true, warnings: [] }));

  test('is only a warning for doctor', () => {
    const { ok, warnings } = readByDoctor(input);
    expect([ok, warnings.map(oneLine)]).toEqual([true, [expect.stringMatching(expected)]]);
  });
});

test.each([
  ['labels that a kubelet may set', labelled('"topology.kubernetes.io/zone" = "a"\n"a.node.kubernetes.io/b" = ""')],
  ['a domain that only ends like a reserved one', labelled('"cluster.x-k8s.io/a" = "b"')],
  ['a long hostname on an etcd machine', named(`${'a'.repeat(60)}.com`, etcd('EtcdadmInit r 3.5'))],
  ['a setting of a newer Bottlerocket', adding('container-log-max-workers = 2')],
  ['a small pod subnet with a smaller node mask', pods('10.0.0.0/25', 'node-cidr-mask-size-ipv4: "26"')],
  ['a small pod subnet that is not cut up', pods('10.0.0.0/25', 'allocate-node-cidrs: "false"')],
  ['an endpoint just past the Services', at('10.112.0.0:6443')],
  ['a gate in its last minor', gate(32, 'EtcdLearnerMode')],
  ['an unknown gate of a newer kubeadm', gate(36, 'New')],
  ['a plain HTTP endpoint beside a CA', http(35, 'http://10.0.0.5:2381')],
  ['two families', services('10.96.0.0/12,fd00::/108')],
  ["a worker's unused taint", worker(registration(workerConfig, 'taints: [{key: a, effect: b}]'))],
  ["a worker's unused manifest", worker(undefined, { '/etc/kubernetes/manifests/a_b.yaml': '' })],
  ['a file that is no manifest', join(undefined, { '/etc/kubernetes/manifests/a_b.txt': '' })],
])('accepts %s', (_, input) => expect(read(input)).toMatchObject({ ok: true, warnings: [] }));

test('an unquoted 0o17 stays text', () => {
  const { config } = accepted(cluster('scheduler: {extraArgs: [{name: a, value: 0o17}]}'));
  expect(config.documents[0].scheduler.extraArgs[0].value).toBe('0o17');
});

test.each(['log_agent.yaml', 'a.b.manifest', `${'a'.repeat(77)}.yaml`])(
  'a node refuses the manifest %s too',
  (name) => {
    const { problems } = readOnNode(join(undefined, { [`/etc/kubernetes/manifests/${name}`]: '' }));
    expect(problems).toMatchObject([{ id: 'static-pod-name-invalid' }]);
  },
);

test.each([
  [adding('max_pods = 5'), /host-setting-misspelt.*max_pods.*close to max-pods/],
  [adding('podPidsLimit = 5'), /close to pod-pids-limit/],
  [hostToml().replace('time-servers', 'time-server'), /close to time-servers/],
  [hostToml().replace('settings.ntp', 'setting.ntp'), /close to settings/],
  [cluster('networking: {podsubnet: a}'), /user-data-ignored.*close to podSubnet/],
  [cluster('apiServer: {timeoutForControlPlane: 4m}'), /only in v1beta3/],
  [http(34, 'http://a'), /httpEndpoints: kubeadm has this key from 1.35/],
  [http(35, 'a', 'v1beta3'), /httpEndpoints.*only in v1beta4/],
  [external('httpEndpoint: []'), /close to httpEndpoints/],
  [worker(`${workerConfig}timeouts: {}`), /only in v1beta4/],
  [worker(registration(workerConfig, 'kubeletExtraArgs: {node-labels: "a=b,k8s.io/c=d"}')), /label k8s.io\/c,/],
])('warning %#', (input, expected) => {
  expect(read(input).ok).toBe(true);
  expect(warnings(input)).toEqual([expect.stringMatching(expected)]);
});

test('a near miss is named beside the problem that it causes, and beside a wrong value', () => {
  const input = adding('log-level = "6"').replace('standalone-mode', 'standalone_mode');
  expect(read(input).problems.map(({ id }) => id)).toEqual(['host-setting-invalid', 'host-would-not-bootstrap']);
  expect(warnings(input)).toEqual([expect.stringContaining('close to standalone-mode')]);
});
