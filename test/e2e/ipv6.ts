import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { parse } from 'yaml';
import { scenario, until } from '../lab/index.ts';

export default scenario({ about: 'an IPv6-only cluster', labOptions: { ipv6: true } }, async (lab) => {
  const first = await lab.init();
  const [second, worker] = await Promise.all([lab.joinControlPlane(), lab.joinWorker()]);
  for (const node of lab.nodes) {
    const { stdout } = await node.exec(['ip', '-4', 'address', 'show', 'scope', 'global']);
    assert.equal(stdout, '', `${node.name} has an IPv4 address`);
  }

  const members = (await lab.etcdctl('member', 'list')).split('\n').map((line) => line.split(', ').slice(2).join(' '));
  assert.deepEqual(
    members.sort(),
    [first, second].map(({ name, address }) => `${name} https://[${address}]:2380 https://[${address}]:2379 false`),
  );
  await lab.etcdctl('endpoint', 'health', '--cluster');
  await lab.kubectl('wait', '--for=condition=Ready', '--timeout=60s', 'node/cp-1', 'node/cp-2', 'node/worker-1');
  const marked = await lab.kubectl('get', 'nodes', '--selector=node-role.kubernetes.io/control-plane', '--output=name');
  assert.equal(marked, 'node/cp-1\nnode/cp-2');
  assert.equal(await lab.kubectl(`--server=https://[${second.address}]:6443`, 'get', '--raw=/readyz'), 'ok');

  const dns = await lab.kubectl('get', 'service/kube-dns', '-n', 'kube-system', '--output=jsonpath={.spec.clusterIP}');
  assert.ok(isIPv6(dns), dns);
  for (const node of [first, second, worker]) {
    const kubelet = parse(readFileSync(node.path('/etc/kubernetes/kubelet/config'), 'utf8'));
    assert.deepEqual(kubelet.clusterDNS, [dns], `the cluster DNS of ${node.name}`);
  }

  // etcdadm writes an IPv6 URL without brackets, so that role is refused by name.
  const etcd = await (await lab.addNode({ role: 'etcd-init' })).start();
  await until('the etcd node names the cause', () => etcd.state()?.diagnosis?.id === 'etcdadm-ipv6', 30_000);
  assert.deepEqual(etcd.transactions, []);
});
