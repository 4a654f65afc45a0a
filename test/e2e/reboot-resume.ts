import assert from 'node:assert/strict';
import { existsSync, readdirSync, statSync, truncateSync } from 'node:fs';
import { assertJoined, joinScenario, memberOf, until } from '../lab/index.ts';

const about = 'power loss after the learner is added and after promotion, with half-written files';

const tear = (path: string) => truncateSync(path, Math.floor(statSync(path).size / 2));

export default joinScenario({ about }, async (lab, witness, first) => {
  const node = await lab.addNode();
  const kubeadm = (name: string) => node.path(`/var/lib/kubeadm/${name}`);
  const loseMidWrite = async (...names: string[]) => {
    await node.powerOff();
    for (const path of [node.persistent('state.json'), ...names.map(kubeadm)]) tear(path);
    await node.powerOn();
  };
  const releaseEtcd = await node.faults.hold('etcd');
  const releaseApiServer = await node.faults.hold('kube-apiserver');
  await node.start();

  await until(
    'the learner is added',
    async () => (await memberOf(lab, node))?.isLearner && existsSync(kubeadm('manifests/etcd.yaml')),
  );
  await loseMidWrite('pki/etcd/peer.key', 'pki/ca.key', 'manifests/etcd.yaml', 'manifests/kube-scheduler.yaml');
  await until('it is back at etcd-join', () => node.step('etcd-join')?.state === 'running');
  await releaseEtcd();

  await until('it is promoted', async () => (await memberOf(lab, node))?.isLearner === false);
  await witness.duringOutage(() => loseMidWrite('pki/apiserver.key', 'admin.conf', 'manifests/etcd.yaml'));
  await releaseApiServer();

  await assertJoined(lab, first, node);
  assert.equal(witness.addedBy(node).length, 1);
  assert.ok(
    readdirSync(kubeadm('pki/etcd')).some((name) => name.startsWith('peer.key.aside')),
    'the torn key is kept',
  );
});
