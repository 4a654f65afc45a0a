import assert from 'node:assert/strict';
import { assertJoined, assertNode, diagnosed, joinScenario, unblock } from '../lab/index.ts';

export default joinScenario({ about: 'the token has expired before the node starts' }, async (lab, witness, first) => {
  const [controlPlane, worker] = [await lab.addNode(), await lab.addNode({ role: 'worker' })];
  for (const node of [controlPlane, worker]) {
    await lab.deleteToken(node.token);
    await node.start();

    const diagnosis = await diagnosed(node, 'token-expired');
    const [id = '', secret = ''] = node.token.split('.');
    assert.ok(diagnosis.seen.includes(id) && !JSON.stringify(diagnosis).includes(secret));
    assert.match(diagnosis.command ?? '', node === worker ? /retry --token-stdin$/ : /retry --new-token$/);
    assert.deepEqual(witness.addedBy(node), []);

    const input = `${await lab.createToken()}\r\n`;
    await unblock(lab, node, () => node.bootstrapctl(['retry', '--token-stdin'], { input, reject: true }));
    await node.finished();
  }
  await assertJoined(lab, first, controlPlane);
  await assertNode(lab, worker);
});
