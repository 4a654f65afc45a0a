import { expect, test } from 'vitest';
import { hostPaths, persistentPaths } from '../../../src/bottlerocket/paths.ts';
import { readNodeUserData } from '../../../src/node/input.ts';
import { kubelet } from '../../../src/steps/kubelet/register.ts';
import { ca } from '../fakes/credentials.ts';
import { FakeNode, look } from '../fakes/node.ts';
import { worker } from '../input/user-data/samples.ts';

function registeredWorker() {
  const node = new FakeNode().write(persistentPaths.userData, worker()).joinKubelet();
  node.userData = readNodeUserData(node.readers).userData;
  Object.assign(node.hostSettings, { 'authentication-mode': 'tls', 'cluster-dns-ip': '10.96.0.10' });
  return node.write(hostPaths.kubeletCa, ca.cert).write(hostPaths.kubeletConfig, 'clusterDNS:\n- 10.96.0.10\n');
}

test('an old Node does not count while the host is still restarting the kubelet', async () => {
  const node = registeredWorker();
  node.write('/proc/7/stat', '7 (thar-be-setting) S 1').write('/proc/8/stat', '8 (systemctl) S 7');
  expect(await look(node, kubelet)).toMatchObject({ kind: 'waiting', reason: 'the kubelet to restart' });
  expect(await look(node.remove('/proc/7'), kubelet)).toMatchObject({ kind: 'done' });
});

test('nor while the applier that rendered its files has yet to call systemctl', async () => {
  const node = registeredWorker().write(hostPaths.kubeletBootstrapConfig, 'rendered').write('/proc/uptime', '1000');
  node.startProcess('kubelet', { ageSeconds: 60 }).write('/proc/7/stat', '7 (thar-be-setting) S 1');
  expect(await look(node, kubelet)).toMatchObject({ kind: 'waiting', reason: 'the kubelet to restart' });
});

test('an applier of static pods does not hold up a kubelet that has restarted', async () => {
  const node = registeredWorker().write(hostPaths.kubeletBootstrapConfig, 'rendered').write('/proc/uptime', '1000');
  node.startProcess('kubelet', { ageSeconds: -1 }).write('/proc/7/stat', '7 (thar-be-setting) S 1');
  expect(await look(node, kubelet)).toMatchObject({ kind: 'done' });
});

test('an old Node does not count while its files are still those of standalone mode', async () => {
  const config = 'authorization:\n  mode: AlwaysAllow\nclusterDNS:\n- 10.96.0.10\n';
  expect(await look(registeredWorker().write(hostPaths.kubeletConfig, config), kubelet)).toMatchObject({ kind: 'act' });
});
