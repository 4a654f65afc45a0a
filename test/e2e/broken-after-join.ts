import assert from 'node:assert/strict';
import { assertNoWarning, assertWarned, foundByDoctor, problemsOf, typeCommand } from '../lab/cures.ts';
import { type Lab, type LabNode, memberOf, scenario, until } from '../lab/index.ts';

const about =
  'a join ends with a warning that kubectl logs is Forbidden, and doctor names what later befalls finished nodes';

const linger = { settings: { linger: '10m' } };

export default scenario({ about, labOptions: { nodes: linger } }, async (lab) => {
  assertNoWarning(lab, await lab.init());
  const node = await joinWithGrouplessClient(lab);

  const worker = await lab.joinWorker({ bottlerocket: { kubernetes: { 'server-tls-bootstrap': true } } });
  const pending = await assertWarned(lab, worker, 'kubelet-certificate-pending');
  assert.match(await typeCommand(lab, pending), /Pending/);
  await lab.kubectl('delete', 'node', worker.name);
  await typeCommand(lab, await foundByDoctor(worker, 'node-not-registered', /deleted/), worker);
  await until('the Node is back', () => lab.kubeNode(worker.name));
  await worker.apiclient(['set', 'kubernetes.standalone-mode=true']);
  await typeCommand(lab, await foundByDoctor(worker, 'kubelet-standalone'), worker);
  assert.equal(worker.settings().kubernetes?.['standalone-mode'], false);
  await worker.destroy();

  await node.apiclient(['set', 'kubernetes.static-pods.kube-scheduler.enabled=false']);
  await typeCommand(lab, await foundByDoctor(node, 'static-pod-missing', /kube-scheduler/), node);
  await until('doctor finds nothing', async () => (await problemsOf(node)).length === 0, 60_000, 2000);

  await lab.etcdctl('member', 'remove', (await memberOf(lab, node))?.hexId ?? '');
  const removed = await foundByDoctor(node, 'member-removed', /no member of etcd/);
  assert.match(removed.cure, /^Replace the machine/);

  const ip = (words: string) => node.exec(['ip', ...words.split(' ')]);
  await ip(`address delete ${node.address}/24 dev eth0`);
  await ip(`address add ${lab.address(90)}/24 dev eth0`);
  await ip(`route replace default via ${lab.address(1)}`);
  const lost = await foundByDoctor(node, 'address-lost', new RegExp(`${node.address}.*${lab.address(90)}`));
  assert.match(lost.cure, /old address back.*or replace/);
  assert.doesNotMatch(JSON.stringify(await problemsOf(node)), /advertiseAddress|member remove/);
});

/** kubeadm keeps a certificate that it finds, so this one stands in for what it makes from 1.35.5. */
async function joinWithGrouplessClient(lab: Lab): Promise<LabNode> {
  const { cert, key } = await lab.issue({ subject: '/CN=kube-apiserver-kubelet-client', issuer: lab.pki.ca });
  const stem = '/var/lib/kubeadm/pki/apiserver-kubelet-client';
  const node = await lab.joinControlPlane({
    files: (files) => files.unshift({ path: `${stem}.crt`, content: cert }, { path: `${stem}.key`, content: key }),
  });
  const logs = () =>
    lab.kubectl(`--server=https://${node.address}:6443`, '-n', 'kube-system', 'logs', '--tail=1', `etcd-${node.name}`);
  const warning = await assertWarned(lab, node, 'kubelet-access-denied');
  await foundByDoctor(node, 'kubelet-access-denied');
  await until('kubectl logs is Forbidden', () =>
    logs().then(
      () => false,
      (error) => /Forbidden/.test(error.message),
    ),
  );

  await typeCommand(lab, warning);
  // The kubelet remembers a refusal for 30 s.
  await until('kubectl logs works', logs, 60_000, 2000);
  return node;
}
