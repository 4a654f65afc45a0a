import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { addDeadLearner, assertJoined, heldLearner, joinScenario, until } from '../lab/index.ts';

const about = 'the controller makes a pass each second, and etcd takes 10 s to start';

export default joinScenario(
  { about, core: true, labOptions: { controller: 'busiest' } },
  async (lab, witness, first) => {
    const node = await lab.addNode();
    const release = await node.faults.hold('etcd');
    await node.start();
    const learner = await heldLearner(lab, node);
    await sleep(10_000);
    await release();

    await assertJoined(lab, first, node);
    assert.deepEqual(lab.controller.orphans, []);
    assert.deepEqual(
      witness.addedBy(node).map(({ id }) => id),
      [learner.id],
    );
    assert.equal(node.step('etcd-join')?.attempts, 1);
    assert.equal(node.state()?.fallback, undefined);

    // The controller was awake: now that every Machine has a Node, it removes an unstarted learner.
    const stray = await addDeadLearner(lab, lab.address(99));
    await until('the controller removes it', () => lab.controller.orphans.some(({ hexId }) => hexId === stray), 30_000);
  },
);
