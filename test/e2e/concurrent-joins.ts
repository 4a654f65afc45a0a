import assert from 'node:assert/strict';
import { assertJoined, joinScenario, until } from '../lab/index.ts';

export default joinScenario({ about: 'two control planes join at once' }, async (lab, witness, first) => {
  const nodes = await Promise.all([lab.addNode(), lab.addNode()]);
  const releases = await Promise.all(nodes.map((node) => node.faults.hold('etcd')));
  await Promise.all(nodes.map((node) => node.start()));

  const waits = () =>
    nodes.some((node) => node.state()?.steps.some(({ waitingFor }) => waitingFor?.includes('foreign-learner')));
  await until("one waits for the other's learner", waits);
  for (const release of releases) await release();

  await assertJoined(lab, first, ...nodes);
  for (const node of nodes)
    assert.deepEqual(
      witness.addedBy(node).map(({ isLearner }) => isLearner),
      [true],
    );
});
