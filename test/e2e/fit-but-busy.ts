import assert from 'node:assert/strict';
import { fitnessDiagnoses } from '../../src/diagnoses/catalogue/fitness.ts';
import { assertJoined, heldLearner, joinScenario, type LabNode, productLog, until } from '../lab/index.ts';

const about = "no guard blocks an overloaded machine at a deleted Node's address, or a disk as slow as the voters'";

export default joinScenario({ about }, async (lab, _, first) => {
  const busy = await lab.addNode();
  await lab.api('POST', '/api/v1/nodes', {
    metadata: { name: 'deleted' },
    status: {
      addresses: [{ type: 'InternalIP', address: busy.address }],
      conditions: [{ type: 'Ready', status: 'Unknown' }],
    },
  });
  const relieve = await busy.faults.overload(0.5);
  await (await busy.start()).finished(600_000);
  await relieve();
  await assertJoined(lab, first, busy);
  assertNeverAccused(busy);
  await lab.retire(busy);

  const slow = await lab.addNode();
  const release = await slow.faults.hold('etcd');
  await slow.start();
  await heldLearner(lab, slow);
  const mends = await Promise.all(
    [first, slow].map((node) => until('etcd is slowed', () => node.faults.slowEtcdSyncs(150))),
  );
  await release();
  await until('it is promoted', () => slow.step('etcd-join')?.state === 'done');
  for (const mend of mends) await mend();
  await assertJoined(lab, first, slow);
  assertNeverAccused(slow);
});

function assertNeverAccused(node: LabNode): void {
  const accusation = RegExp(`\\[(?:${Object.keys(fitnessDiagnoses).join('|')})\\]`);
  assert.doesNotMatch(JSON.stringify(productLog(node)), accusation);
}
