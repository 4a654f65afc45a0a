import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { assertJoined, assertVoters, diagnosed, scenario, unblock } from '../lab/index.ts';

const about = "etcd's user authentication is on, so its gateway refuses our certificate";

// There is no witness, since it would be refused too.
export default scenario({ about }, async (lab) => {
  const first = await lab.init();
  const labClient = new X509Certificate(lab.pki.etcdClient.cert).subject.match(/^CN=(.*)/m)?.[1] ?? '';
  await lab.etcdctl('role', 'add', 'root');
  for (const user of new Set(['root', 'kube-apiserver-etcd-client', labClient])) {
    await lab.etcdctl('user', 'add', user, '--no-password');
    await lab.etcdctl('user', 'grant-role', user, 'root');
  }
  await lab.etcdctl('auth', 'enable');
  assert.equal(await lab.kubectl('get', '--raw=/readyz'), 'ok');

  const node = await (await lab.addNode()).start();
  await diagnosed(node, 'etcd-auth-enabled');
  await assertVoters(lab, [first]);

  await unblock(lab, node, () => lab.etcdctl('auth', 'disable'));
  await assertJoined(lab, first, node);
});
