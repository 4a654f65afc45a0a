import assert from 'node:assert/strict';
import { assertJoined, scenario, until } from '../lab/index.ts';

const about = 'an init dies between the Deployment and the Service of a CoreDNS that kubeadm does not know';

export default scenario({ about }, async (lab) => {
  const node = await lab.addNode({
    role: 'init',
    kubeadm(_, cluster) {
      cluster.dns = { imageTag: 'v1.99.0' };
    },
  });
  const unwrap = await node.faults.wrapKubeadm('[[ $* != *"addon coredns"* ]] || { $KUBEADM "$@"; exec sleep 600; }');
  await node.start();
  await until('the Service is made', () => lab.api('DELETE', '/api/v1/namespaces/kube-system/services/kube-dns'));
  await node.killEntrypoint();
  await unwrap();
  await node.restartContainer();

  await assertJoined(lab, node);
  assert.match(await node.journal(), /start version '1\.99\.0' not supported/, 'a plain repeat fails');
  await lab.kubectl('get', '--namespace=kube-system', 'service/kube-dns', 'deployment/coredns');
});
