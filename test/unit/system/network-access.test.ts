import { expect, test, vi } from 'vitest';
import { FakeNode } from '../fakes/node.ts';
import { userData } from '../fakes/user-data.ts';

const etcd = 'https://10.0.0.1:2379/v3';
const api = 'https://10.0.0.10:6443';

function networkOfLook() {
  const node = new FakeNode(userData.controlPlane());
  const sent = vi.spyOn(node.system.network, 'request').mockResolvedValue({ status: 200, body: '' });
  return { network: node.context.network, sent };
}

test.each([
  { url: `${etcd}/cluster/member/add`, body: {} },
  { url: `${etcd}/cluster/member/promote`, body: {} },
  { url: `${etcd}/cluster/member/list/../remove`, body: {} },
  { url: `${etcd}/kv/put?/v3/kv/range`, body: {} },
  { url: `${api}/api/v1/namespaces/kube-system/secrets`, body: {} },
  { url: `${api}/api/v1/nodes/cp-1`, method: 'DELETE' },
  { url: `${api}/api/v1/nodes/cp-1`, method: 'PATCH', body: {} },
])('a look cannot send $method $url', async (request) => {
  const { network, sent } = networkOfLook();
  await expect(network.request(request)).rejects.toThrow('A look may only read');
  expect(sent).not.toHaveBeenCalled();
});

test.each([
  { url: `${api}/api/v1/nodes/cp-1` },
  { url: `${etcd}/cluster/member/list`, body: {} },
  { url: `${api}/apis/authorization.k8s.io/v1/selfsubjectaccessreviews`, body: {} },
])('a look can ask $url', async (request) => {
  const { network, sent } = networkOfLook();
  await network.request(request);
  expect(sent).toHaveBeenCalledWith(request);
});
