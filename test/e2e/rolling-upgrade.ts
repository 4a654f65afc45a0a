import assert from 'node:assert/strict';
import { assertJoined, joinScenario, memberOf } from '../lab/index.ts';

const about = 'a 1.34 node replaces the only node of a 1.33 cluster';

export default joinScenario({ about, kube: '1.33', core: true }, async (lab, witness, old) => {
  const serverVersion = async () => JSON.parse(await lab.kubectl('get', '--raw=/version')).gitVersion;
  assert.match(await serverVersion(), /^v1\.33\./);
  await lab.kubectl('create', 'configmap', 'before', '--from-literal=written=on 1.33');

  await lab.upgrade('1.34');
  const replacement = await lab.joinControlPlane();
  await assertJoined(lab, old, replacement);

  witness.release((await memberOf(lab, old))?.hexId ?? '');
  await lab.retire(old);
  await assertJoined(lab, replacement);
  assert.match(await serverVersion(), /^v1\.34\./);
  assert.equal(await lab.kubectl('get', 'nodes', '--output=name'), `node/${replacement.name}`);
  assert.equal(await lab.kubectl('get', 'configmap/before', '--output=jsonpath={.data.written}'), 'on 1.33');
});
