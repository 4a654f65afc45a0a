import assert from 'node:assert/strict';
import { KUBE_VIP_IMAGE } from '../lab/cluster/kubeadm-config.ts';
import { assertWarned, foundByDoctor, problemsOf, typeCommand } from '../lab/cures.ts';
import { type Lab, type LabNode, scenario, until } from '../lab/index.ts';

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

  // From now on only the kubelet's open connection leads to the old API server, as behind a load balancer.
  const rule = `ip daddr ${lab.endpoint} tcp dport 6443 dnat to ${node.address}`;
  const chain = `chain output {\ntype nat hook output priority -100;\ntcp sport != ${await connectedPorts(lab, node)} ${rule}\n}`;
  await node.exec(['nft', `table ip balancer {\n${chain}\n}`]);
  await foundByDoctor(node, warning.id, /is connected to an older API server/);

  await typeCommand(lab, warning, node);
  await until('the pod runs', async () => (await pod()).includes('"phase":"Running"'), 60_000, 1000);
  assert.deepEqual(await problemsOf(node), []);
});

/** The ports from which the node is connected to the endpoint, as an nftables set. */
async function connectedPorts(lab: Lab, node: LabNode): Promise<string> {
  const { stdout } = await node.exec(['ss', '-Htn', 'state', 'established', 'dst', `${lab.endpoint}:6443`]);
  const ports = stdout.split('\n').map((line) => /:(\d+) /.exec(line)?.[1]);
  return `{ ${ports.join(', ')} }`;
}
