import assert from 'node:assert/strict';
import { addDeadLearner, assertJoined, diagnosed, joinScenario, peerUrl, unblock } from '../lab/index.ts';

export default joinScenario({ about: "another machine's dead learner is in the way" }, async (lab, witness, first) => {
  const dead = await addDeadLearner(lab, lab.address(99));
  await witness.protectMembers();
  const node = await lab.addNode();
  await node.start();

  const { seen, command = '' } = await diagnosed(node, 'foreign-learner');
  assert.ok(seen.includes(dead.hexId) && seen.includes(peerUrl(lab.address(99))), seen);
  assert.deepEqual(witness.addedBy(node), []);
  assert.ok((await lab.etcdctl('member', 'list')).includes(dead.hexId), 'it is not ours to remove');

  witness.release(dead.hexId);
  const [program, ...args] = command.split(' ');
  assert.equal(program, 'kubectl');
  await unblock(lab, node, () => lab.kubectl(...args));
  await assertJoined(lab, first, node);
});
