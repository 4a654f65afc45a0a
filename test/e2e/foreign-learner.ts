import assert from 'node:assert/strict';
import { addDeadLearner, assertJoined, diagnosed, joinScenario, peerUrl, runCure, unblock } from '../lab/index.ts';

export default joinScenario({ about: "another machine's dead learner is in the way" }, async (lab, witness, first) => {
  // While our Machine has no Node, the controller takes any learner for ours and leaves it alone.
  const node = await lab.addNode();
  const dead = await addDeadLearner(lab, lab.address(99));
  await witness.protectMembers();
  await node.start();

  const diagnosis = await diagnosed(node, 'foreign-learner');
  const { seen } = diagnosis;
  assert.ok(seen.includes(dead) && seen.includes(peerUrl(lab.address(99))), seen);
  assert.deepEqual(witness.addedBy(node), []);
  assert.ok((await lab.etcdctl('member', 'list')).includes(dead), 'it is not ours to remove');

  witness.release(dead);
  await unblock(lab, node, () => runCure(lab, diagnosis));
  await assertJoined(lab, first, node);
});
