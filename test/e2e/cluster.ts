import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { clientUrl, type KubeNode, peerUrl, scenario } from '../lab/index.ts';

const ROLE = 'node-role.kubernetes.io/control-plane';

export default scenario({ about: 'init, two control-plane joins and a worker', core: true }, async (lab) => {
  const controlPlanes = [await lab.init(), await lab.joinControlPlane(), await lab.joinControlPlane()];
  await lab.joinWorker();

  // The columns are ID, status, name, peer URL, client URL and whether it is a learner.
  const members = (await lab.etcdctl('member', 'list')).split('\n').map((line) => line.split(', ').slice(1));
  const voters = controlPlanes.map(({ name, address }) => [
    'started',
    name,
    peerUrl(address),
    clientUrl(address),
    'false',
  ]);
  assert.deepEqual(members.sort(), voters);
  await lab.etcdctl('endpoint', 'health', '--cluster');

  await lab.kubectl('wait', '--for=condition=Ready', '--timeout=60s', 'nodes', '--all');
  const dns = await lab.kubectl(
    'get',
    'service/kube-dns',
    '--namespace=kube-system',
    '--output=jsonpath={.spec.clusterIP}',
  );
  for (const node of lab.nodes) {
    const { metadata, spec }: KubeNode = JSON.parse(await lab.kubectl('get', 'node', node.name, '--output=json'));
    const isControlPlane = controlPlanes.includes(node);
    assert.equal(ROLE in metadata.labels, isControlPlane, `the role label of ${node.name}`);
    const taints = (spec.taints ?? []).filter(({ key }) => key === ROLE).map(({ effect }) => effect);
    assert.deepEqual(taints, isControlPlane ? ['NoSchedule'] : [], `the role taint of ${node.name}`);
    assert.ok(spec.providerID, `${node.name} has no providerID`);

    const kubelet = parse(readFileSync(node.path('/etc/kubernetes/kubelet/config'), 'utf8'));
    assert.deepEqual(kubelet.clusterDNS, [dns], `the cluster DNS of ${node.name}`);
    const { stdout } = await node.apiclient(['get', 'settings.host-containers.kubeadm-bootstrap.enabled']);
    assert.deepEqual(JSON.parse(stdout), {
      settings: { 'host-containers': { 'kubeadm-bootstrap': { enabled: false } } },
    });
    assert.equal(node.containerRuns(), false, `the container of ${node.name} still runs`);
    assert.deepEqual(node.renderErrors, []);
  }
});
