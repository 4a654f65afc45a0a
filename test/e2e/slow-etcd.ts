import assert from 'node:assert/strict';
import { assertJoined, diagnosed, joinScenario, memberOf, until } from '../lab/index.ts';

const about = 'etcd starts after the first attempt has timed out';

export default joinScenario({ about, core: true }, async (lab, witness, first) => {
  const node = await lab.addNode({ settings: { 'etcd-join-timeout': '10s', 'etcd-join-attempts': 10 } });
  const release = await node.faults.hold('etcd');
  await node.start();

  await diagnosed(node, 'learner-unstarted', 'running');
  await until('a second attempt', () => (node.step('etcd-join')?.attempts ?? 0) >= 2);
  const late = await memberOf(lab, node);
  assert.deepEqual([late?.isLearner, late?.name], [true, ''], 'a late member is an unstarted learner');
  assert.equal(await lab.kubeNode(node.name), undefined, 'the Node waits for the learner');

  await release();
  await assertJoined(lab, first, node);
  assert.deepEqual(
    witness.addedBy(node).map(({ id }) => id),
    [late?.id],
  );
});
