import assert from 'node:assert/strict';
import { etcdImage, REGISTRY } from '../lab/cluster/kubeadm-config.ts';
import { type Lab, type LabNode, scenario } from '../lab/index.ts';
import { assertJoined, diagnosed } from '../lab/judge.ts';

/** What kubeadm 1.32 chooses, the one version whose default is the lab's etcd. */
const DEFAULT_IMAGE = `${REGISTRY}/kubernetes/etcd:3.5.16-0`;

function deliver(lab: Lab, node: LabNode) {
  const { imageRepository, imageTag } = etcdImage(lab.etcdRelease);
  return node.exec(['ctr', '-n', 'k8s.io', 'image', 'tag', `${imageRepository}/etcd:${imageTag}`, DEFAULT_IMAGE]);
}

export default scenario({ about: 'the kubeadm config names no etcd image', kube: '1.32' }, async (lab) => {
  const first = await lab.addNode({ role: 'init', kubeadm: (_, cluster) => delete cluster.etcd });
  await deliver(lab, first);
  await (await first.start()).finished();

  const node = await (await lab.addNode({ settings: { 'image-pull-timeout': '3s' } })).start();
  const { seen } = await diagnosed(node, 'image-not-pulled', 'failed');
  assert.ok(seen.includes(DEFAULT_IMAGE), seen);
  assert.equal((await lab.members()).length, 1);

  await deliver(lab, node);
  await node.apiclient(['set', 'kubernetes.node-labels."bootstrapctl/image-pull-timeout"=2m']);
  await node.bootstrapctl(['retry']);
  await assertJoined(lab, first, node);
});
