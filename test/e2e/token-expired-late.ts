import assert from 'node:assert/strict';
import { assertJoined, assertNode, joinScenario, until } from '../lab/index.ts';

const about = 'the token is deleted once the Node has registered, and the run is restarted';

export default joinScenario({ about }, async (lab, _, first) => {
  lab.cloudProvider.pause();
  const [controlPlane, worker] = [await lab.addNode(), await lab.addNode({ role: 'worker' })];
  for (const node of [controlPlane, worker]) {
    await node.start();
    await lab.kubectl(
      'wait',
      '--for=condition=Ready',
      '--timeout=90s',
      `node/${(await until('its Node', () => lab.kubeNode(node.name))).metadata.name}`,
    );
    await lab.deleteToken(node.token);
    assert.equal(
      await lab.kubectl(
        'get',
        'secrets',
        '--all-namespaces',
        `--field-selector=metadata.name=bootstrap-token-${node.token.slice(0, 6)}`,
      ),
      '',
    );
    await node.killEntrypoint();
  }
  lab.cloudProvider.resume();
  for (const node of [controlPlane, worker]) await node.restartContainer();

  await assertJoined(lab, first, controlPlane);
  await assertNode(lab, await worker.finished());
});
