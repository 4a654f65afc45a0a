import assert from 'node:assert/strict';
import { assertJoined, diagnosed, joinScenario, until } from '../lab/index.ts';

const about = 'the API server comes up during a later wait-control-plane attempt';

export default joinScenario({ about, core: true }, async (lab, _, first) => {
  const node = await lab.addNode({
    settings: { 'wait-control-plane-timeout': '5s', 'wait-control-plane-attempts': 40 },
  });
  const ready = () => lab.kubectl(`--server=https://${node.address}:6443`, 'get', '--raw=/readyz');
  const release = await node.faults.hold('kube-apiserver');
  await node.start();

  assert.match((await diagnosed(node, 'static-pod-unhealthy', 'running')).seen, /kube-apiserver/);
  await until('a second attempt', () => (node.step('wait-control-plane')?.attempts ?? 0) >= 2);
  await assert.rejects(ready(), /refused/);

  await release();
  await assertJoined(lab, first, node);
  assert.equal(await ready(), 'ok');
  assert.equal(node.state()?.fallback, undefined);
});
