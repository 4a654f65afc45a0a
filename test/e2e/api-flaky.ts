import assert from 'node:assert/strict';
import { assertJoined, diagnosed, heldLearner, joinScenario, unblock, until } from '../lab/index.ts';

const about = "Bottlerocket's API refuses, or accepts a write and renders nothing";

export default joinScenario({ about, labOptions: { standInHost: true } }, async (lab, _, first) => {
  const node = await lab.addNode({ settings: { 'phase-attempts': 1 } });
  const { faults } = node;
  const [releaseEtcd, releaseApiServer] = [await faults.hold('etcd'), await faults.hold('kube-apiserver')];
  faults.settingsApi('refuse');
  await node.start();
  await diagnosed(node, 'settings-api-unavailable');

  await unblock(lab, node, () => faults.settingsApi('ignore'));
  await diagnosed(node, 'settings-not-rendered');
  assert.equal((await lab.members()).length, 1);
  await unblock(lab, node, () => faults.settingsApi('normal'));

  await heldLearner(lab, node);
  faults.settingsApi('ignore');
  await releaseEtcd();
  await diagnosed(node, 'settings-not-rendered');
  assert.equal(await lab.kubeNode(node.name), undefined);
  lab.cloudProvider.pause();
  await unblock(lab, node, () => faults.settingsApi('normal'));

  await until('its Node registers', () => lab.kubeNode(node.name));
  faults.settingsApi('ignore');
  lab.cloudProvider.resume();
  assert.match((await diagnosed(node, 'settings-not-rendered')).seen, /write of .*kube-/);
  await unblock(lab, node, () => faults.settingsApi('normal'));

  await until('it waits for its control plane', () => node.step('wait-control-plane')?.state === 'running');
  faults.settingsApi('refuse');
  await releaseApiServer();
  await diagnosed(node, 'settings-api-unavailable');
  faults.settingsApi('normal');
  await assertJoined(lab, first, node);
});
