import assert from 'node:assert/strict';
import { assertJoined, assertNode, diagnosed, joinScenario, unblock } from '../lab/index.ts';

export default joinScenario({ about: "another machine's Node has our name" }, async (lab, witness, first) => {
  const other = await lab.joinWorker({ name: 'twin' });
  const node = await lab.addNode({ name: 'twin' });
  await node.start();

  const { seen } = await diagnosed(node, 'duplicate-name');
  assert.ok(seen.includes('twin') && seen.includes(other.machine.machineId), seen);
  assert.deepEqual(witness.addedBy(node), []);
  await assertNode(lab, other);

  await unblock(lab, node, () => lab.retire(other));
  await assertJoined(lab, first, node);
});
