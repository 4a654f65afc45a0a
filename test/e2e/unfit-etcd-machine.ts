import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { toldByBoth } from '../lab/cures.ts';
import { assertVoters, diagnosed, memberOf, scenario, startedLearner, until } from '../lab/index.ts';

const about = "an etcdadm learner's port is closed and its disk turns slow; in an idle etcd, the next learner joins";

export default scenario({ about }, async (lab) => {
  const first = await lab.initEtcd();
  const node = await lab.addNode({ role: 'etcd-join', settings: { 'etcd-join-timeout': '90s' } });
  const openPort = await node.faults.firewall({ input: ['tcp dport 2380 reject with tcp reset'] });
  await node.start();
  const learner = await startedLearner(lab, node);
  await toldByBoth(lab, node, 'peer-port-closed', RegExp(first.address));

  const write = async (count: number, pause: number) => {
    for (let key = 0; key < count; key++) await Promise.all([lab.etcd.put(`key-${key}`, 'x'), sleep(pause)]);
  };
  await write(100, 0);
  await node.faults.slowEtcdSyncs(600);
  await write(10, 700);
  await openPort();
  assert.match((await diagnosed(node, 'etcd-disk-slow')).seen, /512 to 1024 ms/);
  assert.equal((await memberOf(lab, node))?.isLearner, true);

  // The fault ends with the process, so the next learner is quick.
  await until('the learner is withdrawn', async () => !(await memberOf(lab, node)));
  await until('its pod is disabled', () => !node.inside.exists('/etc/kubernetes/static-pods/etcd'));
  await sleep(10_000);
  assert.equal((await node.status()).diagnosis?.id, 'etcd-disk-slow');
  await node.finished();
  await assertVoters(lab, [first, node]);
  assert.notEqual((await memberOf(lab, node))?.id, learner.id);
});
