import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { assertJoined, diagnosed, joinScenario, memberOf, runCure, until } from '../lab/index.ts';

export default joinScenario({ about: 'an old, started member holds our peer URL' }, async (lab, witness, first) => {
  const [second, old] = [await lab.joinControlPlane(), await lab.joinControlPlane()];
  const member = await memberOf(lab, old);
  assert.ok(member);
  await witness.protectMembers();
  await old.destroy();
  const node = await lab.addNode({ address: old.address, restartSeconds: 0.1 });
  await node.start();

  await diagnosed(node, 'reused-address');
  // A run that starts on a half-joined node must not take that voter for its own either.
  await node.killEntrypoint();
  const { seen } = await diagnosed(node, 'reused-address');
  assert.match(seen, new RegExp(`${member.hexId} \\(${old.name}`));
  assert.deepEqual(await memberOf(lab, node), member);
  assert.equal(existsSync(node.path('/var/lib/etcd/member')), false);
  assert.equal(node.state()?.fallback, undefined);

  witness.release(member.hexId);
  const cure = await until('the others have lost the old member', async () => {
    const diagnosis = await diagnosed(node, 'reused-address');
    return diagnosis.command?.endsWith(`member remove ${member.hexId}`) && diagnosis;
  });
  await runCure(lab, cure);
  await assertJoined(lab, first, second, node);
  assert.notEqual((await memberOf(lab, node))?.id, member.id);
  assert.equal(node.state()?.fallback, undefined);
});
