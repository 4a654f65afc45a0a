import { expect, test } from 'vitest';
import { etcdadmPkiPath } from '../../../src/bottlerocket/paths.ts';
import { kubeconfigPath } from '../../../src/kubeadm/outputs.ts';
import { nodeName } from '../../../src/node/machine.ts';
import { profileOf, requireAddress } from '../../../src/node/profile.ts';
import { stepNames } from '../../../src/roles/index.ts';
import { address } from '../fakes/credentials.ts';
import { etcdManifest } from '../fakes/manifests.ts';
import { FakeNode } from '../fakes/node.ts';
import { userData, userFile } from '../fakes/user-data.ts';

const clientKeyOnly = [userFile('/pki/apiserver-etcd-client.key', 'key'), userFile('/pki/etcd/ca.key', '\n')];
const external = { etcd: 'https://10.0.0.5:2379' };

test.each([
  [userData.init(), { kind: 'control-plane', isFirst: true, etcd: 'stacked', address }],
  [userData.init({ externalEtcd: true }), { etcd: 'external' }],
  [userData.controlPlane(), { kind: 'control-plane', isFirst: false, etcd: 'stacked' }],
  [userData.controlPlane({}, clientKeyOnly), { etcd: 'external' }],
  [userData.controlPlane({ advertiseAddress: 'fd00:0::1' }), { address: 'fd00::1' }],
  [userData.controlPlane({ advertiseAddress: '0.0.0.0' }), { address }],
  [userData.worker(), { kind: 'worker', etcd: 'none' }],
  [userData.etcdInit(), { kind: 'etcd', isFirst: true, etcd: 'etcdadm' }],
])('user-data %# gives its profile', (given, profile) => {
  expect(new FakeNode(given).context.profile).toMatchObject(profile);
});

test('only a node with stacked etcd has the etcd steps', () => {
  expect(stepNames(userData.controlPlane())).toContain('etcd-join');
  expect(stepNames(userData.controlPlane({}, clientKeyOnly)).join()).not.toContain('etcd');
});

test("what kubeadm has prepared overrules a joiner's user-data", () => {
  expect(new FakeNode(userData.controlPlane()).prepare(external).context.profile.etcd).toBe('external');
  expect(new FakeNode(userData.controlPlane({}, clientKeyOnly)).prepare().context.profile.etcd).toBe('stacked');
});

test('a running etcd settles the address', () => {
  const node = new FakeNode(userData.controlPlane({ advertiseAddress: '10.0.0.50' }));
  expect(node.runPod('etcd', etcdManifest([], '10.0.0.60')).context.profile.address).toBe('10.0.0.60');
});

test.each([
  [(node) => node, { kind: 'worker', etcd: 'none' }],
  [(node) => node.prepare(), { kind: 'control-plane', isFirst: false, etcd: 'stacked' }],
  [(node) => node.prepare().remove(kubeconfigPath('admin')), { kind: 'control-plane' }],
  [(node) => node.prepare(external).write(kubeconfigPath('super-admin'), ''), { isFirst: true, etcd: 'external' }],
  [(node) => node.write(etcdadmPkiPath('ca.crt'), ''), { kind: 'etcd', etcd: 'etcdadm' }],
])('without user-data, the files %# tell', (arrange, profile) => {
  expect(profileOf(arrange(new FakeNode()).readers)).toMatchObject(profile);
});

test('a machine without a route has no address, and that blocks whatever needs one', () => {
  const node = Object.assign(new FakeNode(userData.controlPlane()), { addresses: [] });
  expect(() => requireAddress(node.context.profile)).toThrow(/wrong-address.*no default route/);
});

test("the name is the kubelet's: in lower case, and overridden by the setting", async () => {
  const node = new FakeNode();
  expect(await nodeName(node.context)).toBe('cp-2');
  node.hostSettings['hostname-override'] = 'other';
  expect(await nodeName(node.context)).toBe('other');
});
