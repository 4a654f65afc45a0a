import assert from 'node:assert/strict';
import { assertJoined, diagnosed, joinScenario, unblock } from '../lab/index.ts';

const about = 'two NICs, and an advertise address that the peers cannot reach';

export default joinScenario({ about }, async (lab, witness, first) => {
  const node = await lab.addNode({ secondNic: 'default-route' });
  await assert.rejects(first.exec(['busybox', 'ping', '-c', '1', '-W', '1', node.secondAddress ?? '']));
  await node.start();

  const { seen, cure } = await diagnosed(node, 'wrong-address');
  assert.ok(seen.includes(`${node.secondAddress}, which this node would advertise`), seen);
  assert.ok(cure.startsWith(`Use ${node.address}:`), cure);
  assert.deepEqual(witness.addedBy(node), []);

  await unblock(lab, node, () => node.exec(['busybox', 'ip', 'route', 'replace', 'default', 'via', lab.address(1)]));
  await assertJoined(lab, first, node);
});
