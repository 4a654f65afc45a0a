import assert from 'node:assert/strict';
import { assertJoined, diagnosed, joinScenario, until } from '../lab/index.ts';

export default joinScenario({ about: 'the etcd image arrives late' }, async (lab, witness, first) => {
  const node = await lab.addNode({ withhold: ['etcd'] });
  await node.start();

  await diagnosed(node, 'image-not-pulled', 'running');
  await until(
    'the kubelet has failed to pull',
    async () => /ErrImagePull/.test(await node.journal('kubelet')),
    60_000,
    1000,
  );
  assert.match((await node.bootstrapctl(['status'])).stdout, /registry\.lab\.test\/etcd-io\/etcd:v3/);
  assert.equal(await lab.kubeNode(node.name), undefined);
  assert.deepEqual(witness.addedBy(node), []);

  await node.faults.deliverImages();
  await assertJoined(lab, first, node);
  const pods = () => lab.kubectl('get', 'pods', '--namespace=kube-system', '--output=name');
  await until('the pod that pulled is gone', async () => !(await pods()).includes('image-pull'), 90_000, 1000);
});
