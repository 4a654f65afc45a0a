import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { clientUrl, scenario, until } from '../lab/index.ts';
import { assertNode, assertVoters } from '../lab/judge.ts';
import { recordingProxy } from '../lab/machine/recording-proxy.ts';

export default scenario({ about: 'neither etcdadm nor an API server reaches etcd through the proxy' }, async (lab) => {
  const { sandbox, network } = lab.site;
  const connections = await recordingProxy(sandbox, network.observer, 3128);
  const bottlerocket = { network: { 'https-proxy': `http://operator:${randomUUID()}@${network.observer}:3128` } };

  // A program that takes the container's environment as it is does go to the proxy, and is recorded.
  const first = await lab.initEtcd({ bottlerocket });
  await first.enable();
  const kubectl = ['/opt/bin/kubectl', `--server=${clientUrl(first.address)}`, '--token=none', 'get', '--raw=/health'];
  await assert.rejects(first.apiclient(['exec', 'kubeadm-bootstrap', ...kubectl]), /Forbidden/);
  await first.apiclient(['set', 'host-containers.kubeadm-bootstrap.enabled=false']);
  await until('the proxy records it', () => connections().length > 0);

  await assertVoters(lab, [first, await lab.joinEtcd({ bottlerocket })]);
  await assertNode(lab, await lab.init({ bottlerocket }));
  await assertNode(lab, await lab.joinControlPlane({ bottlerocket }));
  assert.deepEqual(connections(), [`${first.address} CONNECT ${first.address}:2379 HTTP/1.1`]);
});
