import assert from 'node:assert/strict';
import { KUBE_VIP_IMAGE } from '../lab/cluster/kubeadm-config.ts';
import { assertWarned, foundByDoctor, problemsOf, typeCommand } from '../lab/cures.ts';
import { scenario, until } from '../lab/index.ts';

const about = 'a 1.31 control plane joins while the endpoint stays on a 1.30 API server, and ends with a warning';

export default scenario({ about, kube: '1.30', labOptions: { endpoint: 'vip' } }, async (lab) => {
  await lab.init();
  await lab.upgrade('1.31');
  const node = await lab.joinControlPlane();
  const warning = await assertWarned(lab, node, 'kubelet-newer-than-api-server');
  assert.match(warning.seen, /kubelet is v1\.31.*API server of v1\.30/);
  await foundByDoctor(node, warning.id);

  const containers = [{ name: 'idle', image: KUBE_VIP_IMAGE, command: ['/bin/sleep', 'inf'] }];
  const spec = { nodeName: node.name, hostNetwork: true, automountServiceAccountToken: false, containers };
  await lab.api('POST', '/api/v1/namespaces/default/pods', { metadata: { name: 'idle' }, spec });
  const pod = () => lab.kubectl('get', 'pod', 'idle', '--output=jsonpath={.status}');
  await until(
    'the pod is held back',
    async () => (await pod()).includes('services have not yet been read'),
    60_000,
    1000,
  );

  await typeCommand(lab, warning, node);
  await until('the pod runs', async () => (await pod()).includes('"phase":"Running"'), 60_000, 1000);
  assert.deepEqual(await problemsOf(node), []);
});
