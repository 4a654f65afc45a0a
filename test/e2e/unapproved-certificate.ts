import assert from 'node:assert/strict';
import { assertNode, diagnosed, scenario, unblock } from '../lab/index.ts';

export default scenario({ about: "nobody approves the kubelet's certificate request" }, async (lab) => {
  await lab.init();
  await lab.kubectl('delete', 'clusterrolebinding', 'kubeadm:node-autoapprove-bootstrap');
  const node = await lab.addNode({ role: 'worker' });
  await node.start();

  assert.match((await diagnosed(node, 'binding-missing')).seen, /approve and sign its certificate/);
  const [request = '', ...rest] = (await lab.kubectl('get', 'csr', '--no-headers')).split(/\s+/);
  assert.equal(rest.at(-1), 'Pending');

  await unblock(lab, node, () => lab.kubectl('certificate', 'approve', request));
  await assertNode(lab, await node.finished());
});
