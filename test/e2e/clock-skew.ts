import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertJoined, diagnosed, joinScenario, unblock } from '../lab/index.ts';

export default joinScenario({ about: 'the CA is not yet valid' }, async (lab, witness, first) => {
  const notBefore = new Date(Math.ceil(Date.now() / 1000) * 1000 + 30_000);
  const node = await lab.addNode({ caDates: { notBefore } });
  await node.start();

  const { seen } = await diagnosed(node, 'clock-skew');
  const [validFrom = 0, clock = 0] = seen.match(/\d{4}-[\d-]+T[\d:.]+Z/g)?.map(Date.parse) ?? [];
  assert.equal(validFrom, notBefore.getTime());
  assert.ok(node.startedAt <= clock && clock < validFrom, seen);
  assert.deepEqual(witness.addedBy(node), []);

  await unblock(lab, node, () => sleep(notBefore.getTime() - Date.now()));
  await assertJoined(lab, first, node);
});
