import assert from 'node:assert/strict';
import { assertJoined, diagnosed, fillEtcd, joinScenario } from '../lab/index.ts';

const about = 'a learner that is catching up is reported with its progress, and is not timed out';

export default joinScenario({ about }, async (lab, _, first) => {
  await fillEtcd(lab, 80);
  const node = await lab.addNode({ settings: { 'etcd-join-timeout': '20s', 'etcd-join-attempts': 1 } });
  await node.faults.firewall({ input: ['tcp sport 2380 limit rate over 2 mbytes/second drop'] });
  await node.start();

  assert.match(
    (await diagnosed(node, 'learner-catching-up', 'running')).seen,
    /\d+ MB of about \d+ MB|applied \d+ of \d+/,
  );
  await assertJoined(lab, first, node);
  const { startedAt = '', finishedAt = '' } = node.step('etcd-join') ?? {};
  assert.ok(Date.parse(finishedAt) - Date.parse(startedAt) > 30_000, 'it took well over its one timeout');
});
