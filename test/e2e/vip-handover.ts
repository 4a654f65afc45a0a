import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertJoined, diagnosed, joinScenario, type Lab, type LabNode, memberOf, until } from '../lab/index.ts';

const about = 'the only control plane is replaced by one whose kube-vip is first missing, then crashing';

// The real kube-vip 1.2.0 only logs that its port is taken, so this scenario needs the stand-in.
const labOptions = { endpoint: 'vip', standInKubeVip: true } as const;

export default joinScenario({ about, labOptions }, async (lab, witness, old) => {
  const node = await lab.addNode({ withhold: ['kube-vip'] });
  const freePort = await node.faults.takePort(2112);
  await node.start();
  await assertHeldBack(lab, node, 'image-not-pulled', /kube-vip/);

  await node.faults.deliverImages();
  await until('its API server is ready', () => lab.site.clients.ready(node.address).then(() => true), 240_000);
  await assertHeldBack(lab, node, 'static-pod-crashing', /kube-vip.*2112.*address already in use/s);

  await freePort();
  await assertJoined(lab, old, node);

  witness.release((await memberOf(lab, old))?.hexId ?? '');
  await lab.retire(old);
  assert.ok(await node.holdsAddress(lab.endpoint));
  await assertJoined(lab, node);
});

/** The node names its kube-vip and does not finish, although the old node answers at the address. */
async function assertHeldBack(lab: Lab, node: LabNode, id: string, says: RegExp): Promise<void> {
  const namesKubeVip = async () => says.test((await diagnosed(node, id, 'running')).seen);
  await until(`the diagnosis matches ${says}`, namesKubeVip);
  await sleep(5000);
  assert.equal(await lab.kubectl('get', '--raw=/readyz'), 'ok');
  assert.equal(await node.holdsAddress(lab.endpoint), false);
  assert.notEqual(node.state()?.state, 'succeeded');
}
