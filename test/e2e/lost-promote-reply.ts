import assert from 'node:assert/strict';
import { assertJoined, heldLearner, joinScenario, losePromotionReplies } from '../lab/index.ts';

const about = 'the promotion takes effect, but its reply never arrives';

export default joinScenario({ about }, async (lab, witness, first) => {
  for (const promoter of ['kubeadm', 'bootstrapctl']) {
    const node = await lab.addNode({ restartSeconds: 0.1 });
    const lost = await losePromotionReplies(lab, node, first);
    const release = await node.faults.hold('etcd');
    await node.start();
    const learner = await heldLearner(lab, node);
    if (promoter === 'bootstrapctl') {
      await node.faults.wrapKubeadm('[[ $* != *--skip-phases* || $* == *etcd-join* ]] || exit 1');
      await node.killEntrypoint();
    }
    await release();

    await assertJoined(lab, first, node);
    assert.ok(lost() > 0, `the reply to ${promoter} was lost`);
    assert.deepEqual(
      witness.addedBy(node).map(({ id }) => id),
      [learner.id],
    );
    await lab.retire(node);
  }
});
