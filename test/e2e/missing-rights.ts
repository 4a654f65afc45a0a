import assert from 'node:assert/strict';
import { assertNoWarning, toldByBoth, typeCommand } from '../lab/cures.ts';
import { assertNode, scenario } from '../lab/index.ts';

const about = 'a worker meets a small MTU, a dead token and every missing binding in turn, and each printed cure works';

export default scenario({ about }, async (lab) => {
  assertNoWarning(lab, await lab.init());
  const node = await lab.addNode({ role: 'worker' });
  await lab.deleteToken(node.token);
  await lab.kubectl('-n', 'kube-public', 'delete', 'role,rolebinding', 'kubeadm:bootstrap-signer-clusterinfo');
  await lab.kubectl('-n', 'kube-system', 'delete', 'rolebinding', 'kubeadm:kubelet-config');
  await lab.kubectl('-n', 'kube-system', 'delete', 'role', 'kubeadm:nodes-kubeadm-config');
  await lab.kubectl('delete', 'clusterrolebinding', 'kubeadm:kubelet-bootstrap', 'kubeadm:node-autoapprove-bootstrap');
  await lab.api('PATCH', '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/kubeadm:get-nodes', { subjects: [] });
  const mend = await node.faults.firewall({ input: ['iif lo accept', 'meta length > 1400 drop'] });
  await node.start();
  const restore = async (binding: string) => {
    await typeCommand(lab, await toldByBoth(lab, node, 'binding-missing', new RegExp(`binding ${binding} `)));
  };

  const mtu = await toldByBoth(lab, node, 'mtu-too-large', /TCP connects.*TLS handshake stalls/);
  assert.match(await typeCommand(lab, mtu, node), /mtu 1500/);
  await mend();
  await restore('kubeadm:bootstrap-signer-clusterinfo');

  const expired = await toldByBoth(lab, node, 'token-expired', /does not accept/);
  const token = (await typeCommand(lab, expired.first ?? {})).split('\n').at(-1) ?? '';
  lab.secrets.push(token.slice(7));
  await typeCommand(lab, expired, node, `${token}\n`);

  await restore('kubeadm:get-nodes');
  // The two ConfigMaps are read side by side, so either refusal may come first.
  const first = await toldByBoth(lab, node, 'binding-missing', /binding kubeadm:(?:nodes-kubeadm|kubelet)-config /);
  await typeCommand(lab, first);
  await restore(first.seen.includes('kubelet-config') ? 'kubeadm:nodes-kubeadm-config' : 'kubeadm:kubelet-config');
  await restore('kubeadm:kubelet-bootstrap');
  await restore('kubeadm:node-autoapprove-bootstrap');

  await assertNode(lab, await node.finished());
  assertNoWarning(lab, node);
  const retried = node.state()?.steps.filter(({ attempts }) => attempts > 1);
  assert.deepEqual(retried, []);
});
