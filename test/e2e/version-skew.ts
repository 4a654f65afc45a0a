import assert from 'node:assert/strict';
import { assertJoined, diagnosed, joinScenario, unblock, until } from '../lab/index.ts';

const about = "the image's kubeadm, the host's kubelet or the config's version does not fit";

export default joinScenario({ about, kube: '1.33' }, async (lab, witness, first) => {
  const newerHost = await lab.addNode({ kubeletKube: '1.34' });
  await newerHost.start();
  const host = await diagnosed(newerHost, 'version-skew');
  assert.match(`${host.seen} ${host.cure}`, /kubelet is v1\.34.*cluster is v1\.33.*Change the host.* 1\.33/);
  assert.deepEqual(witness.addedBy(newerHost), []);
  await lab.retire(newerHost);

  const node = await lab.addNode({ imageKube: '1.32' });
  await node.start();
  const image = await diagnosed(node, 'version-skew');
  assert.match(`${image.seen} ${image.cure}`, /kubeadm is v1\.32.*kubelet is v1\.33.*Change the image.* 1\.33/);

  const fitting = await lab.imageSource();
  await lab.upgrade('1.31');
  await node.enable(fitting);
  await until('the new image has looked', () => /kubeadm is v1\.33/.test(node.state()?.diagnosis?.seen ?? ''));
  const config = await diagnosed(node, 'version-skew');
  assert.match(`${config.seen} ${config.cure}`, /kubernetesVersion is v1\.31.*cluster is v1\.33.*Change the config/);
  assert.deepEqual(witness.addedBy(node), []);

  await unblock(lab, node, () => lab.upgrade('1.33'));
  await assertJoined(lab, first, node);
});
