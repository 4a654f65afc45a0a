import { describe, expect, test } from 'vitest';
import { runPlan } from '../../../src/engine/run-plan.ts';
import { manifestPath, pkiPath } from '../../../src/kubeadm/outputs.ts';
import { controlPlanePrepare } from '../../../src/steps/control-plane-prepare.ts';
import { files } from '../../../src/steps/files.ts';
import { manifests } from '../../../src/steps/init.ts';
import { listsAddress } from '../../../src/system/network/addresses.ts';
import { ca, leaf } from '../fakes/credentials.ts';
import { component, etcdManifest } from '../fakes/manifests.ts';
import { FakeNode, look } from '../fakes/node.ts';
import { userData, userFile } from '../fakes/user-data.ts';

/** A node that has the files `present` in its pki folder, and whose user-data gives `given` there. */
async function nodeWith(present, given) {
  const node = new FakeNode(userData.controlPlane({}, []));
  await runPlan(files, node.run);
  for (const [name, content] of Object.entries(present)) node.write(pkiPath(name), content);
  node.userData.files = Object.entries(given).map(([name, content]) =>
    userFile(`/etc/kubernetes/pki/${name}`, content),
  );
  return node;
}

describe.each([
  ['ca.crt', 'ca.key'],
  ['sa.pub', 'sa.key'],
  ['server-etcd-client.crt', 'apiserver-etcd-client.key'],
])('a valid pair of %s and %s', (certificate, key) => {
  const present = { [certificate]: leaf.cert, [key]: leaf.key };

  test.each([
    ['both halves', { [certificate]: ca.cert, [key]: ca.key }],
    ['the key', { [key]: ca.key }],
    ['the key with nothing', { [key]: '' }],
    ['the certificate', { [certificate]: ca.cert }],
  ])('is not overwritten by user-data that replaces %s', async (_, given) => {
    expect(await look(await nodeWith(present, given), files)).toMatchObject({ diagnosis: { id: 'key-conflict' } });
  });

  test('takes a certificate file that still holds its certificate', async () => {
    const node = await nodeWith(present, { [certificate]: ca.cert + leaf.cert });
    await runPlan(files, node.run);
    expect(node.files.text(pkiPath(certificate))).toBe(ca.cert + leaf.cert);
  });
});

test('a torn key is moved aside, not deleted, and written again', async () => {
  const torn = ca.key.slice(0, 100);
  const node = await nodeWith({ 'ca.crt': ca.cert, 'ca.key': torn }, { 'ca.key': ca.key });
  await runPlan(files, node.run);
  const keys = node.files.list(pkiPath('')).filter((name) => name.startsWith('ca.key'));
  expect(keys.map((name) => node.files.text(pkiPath(name)))).toEqual([ca.key, torn]);
});

test.each([
  ['nobody:root', /passwd has no nobody/],
  ['etcd:nobody', /group has no nobody/],
])('the owner %s fails for good, before anything is written', async (owner, seen) => {
  const node = new FakeNode(userData.controlPlane({}, [userFile('/a', '', owner)])).write('/etc/passwd', 'etcd:x:7:7');
  expect(await look(node, files)).toMatchObject({ kind: 'hopeless', diagnosis: { seen: expect.stringMatching(seen) } });
});

test.each([
  ['kube-apiserver', controlPlanePrepare, (at) => component('kube-apiserver', { at })],
  ['etcd', manifests, (at) => etcdManifest([{ peerURLs: ['https://10.0.0.12:2380'] }], at)],
])('a manifest of %s counts only for the very address that it was made for', async (name, step, madeFor) => {
  const labelFor = async (at) => {
    const node = new FakeNode(userData.init()).prepare().write(manifestPath(name), madeFor(at));
    node.runPod('kube-apiserver', component('kube-apiserver'));
    return (await look(node, step)).label;
  };
  expect(await labelFor('10.0.0.12')).toBe('writing files to disk');
  for (const at of ['10.0.0.123', '110.0.0.12']) expect(await labelFor(at)).toMatch(/^kubeadm's/);
});

test("an address in the kubelet's config counts only as a whole", () => {
  const config = 'clusterDNS:\n- 10.96.0.100\n- "fd00:0::a"\n';
  const asked = ['10.96.0.100', 'fd00::a', '10.96.0.10', 'fd00::'];
  expect(asked.map((address) => listsAddress(config, address))).toEqual([true, true, false, false]);
});
