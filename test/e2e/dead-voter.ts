import assert from 'node:assert/strict';
import { assertJoined, diagnosed, joinScenario, memberOf, unblock } from '../lab/index.ts';

export default joinScenario({ about: 'one of three voters is dead' }, async (lab, witness, first) => {
  const [second, dead] = [await lab.joinControlPlane(), await lab.joinControlPlane()];
  const { hexId = '' } = (await memberOf(lab, dead)) ?? {};
  await witness.protectMembers();
  await dead.powerOff();
  await assert.rejects(lab.etcdctl('--command-timeout=2s', 'endpoint', 'health', '--cluster'));
  const node = await lab.addNode();
  await node.start();

  const { seen } = await diagnosed(node, 'dead-voter');
  assert.match(seen, new RegExp(`${hexId} \\(${dead.name}.*2 of 3 voters answer.*margin is 0`));
  assert.deepEqual(witness.addedBy(node), []);

  witness.release(hexId);
  await unblock(lab, node, () => lab.etcdctl('member', 'remove', hexId));
  await assertJoined(lab, first, second, node);
});
