import assert from 'node:assert/strict';
import { assertJoined, diagnosed, joinScenario, memberOf, unblock } from '../lab/index.ts';

export default joinScenario({ about: 'the cloud provider does not initialise the Node' }, async (lab, _, first) => {
  lab.cloudProvider.pause();
  const node = await lab.addNode();
  await node.start();

  assert.match((await diagnosed(node, 'no-provider-id')).seen, /cloud provider has not initialised.*We wait because/);
  assert.equal(await lab.kubectl('get', 'node', node.name, '--output=jsonpath={.spec.providerID}'), '');
  await lab.joinWorker({ settings: { 'wait-for-provider-id': false } });

  const learner = await memberOf(lab, node);
  assert.deepEqual([learner?.name, learner?.isLearner], [node.name, true]);

  await unblock(lab, node, () => lab.cloudProvider.resume());
  await assertJoined(lab, first, node);
});
