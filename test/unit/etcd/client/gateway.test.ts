import { expect, test } from 'vitest';
import * as etcd from '../../../../src/etcd/client/gateway.ts';
import { findMembers, surveyMembers } from '../../../../src/etcd/client/survey.ts';
import { createNetwork, readerOf } from '../../../../src/system/network/network.ts';
import { makePki, serve } from '../../system/https-server.ts';
import { scope } from '../../system/scratch.ts';

const [tls, otherTls] = await Promise.all([makePki(), makePki()]);
const network = createNetwork();
const access = { network: readerOf(network), writer: { write: network.request }, tls, signal: scope.signal };
const [decimalId, hexId] = ['10276657743932975437', '8e9e05c52164694d'];
const header = { cluster_id: '14841639068965178418', member_id: decimalId };
const voter = { ID: decimalId, name: 'a', peerURLs: ['https://a:2380'], clientURLs: ['https://a:2379'] };
const list = { header, members: [voter, { ID: '255', peerURLs: ['https://b:2380'], isLearner: true }] };

async function member(answer) {
  const { url, requests } = await serve({ ...tls, requestCert: true }, answer);
  return { ...access, endpoint: url, requests };
}

test('reads IDs beyond 2^53, and fields that etcd leaves out', async () => {
  const gateway = await member(() => [200, list]);
  expect(await etcd.listMembers(gateway, true)).toEqual({
    clusterId: 'cdf818194e3a8c32',
    linearizable: true,
    members: [
      { id: hexId, name: 'a', peerUrls: voter.peerURLs, clientUrls: voter.clientURLs, isLearner: false },
      { id: 'ff', name: '', peerUrls: ['https://b:2380'], clientUrls: [], isLearner: true },
    ],
  });
  expect(gateway.requests).toMatchObject([{ path: '/v3/cluster/member/list', body: { linearizable: true } }]);
});

test('adds only learners, and names a member by its exact ID', async () => {
  const gateway = await member(() => [200, { header }]);
  await etcd.addLearner(gateway, 'https://b:2380');
  await etcd.changeMember(gateway, 'promote', hexId);
  expect(gateway.requests).toMatchObject([
    { path: '/v3/cluster/member/add', body: { peerURLs: ['https://b:2380'], isLearner: true } },
    { path: '/v3/cluster/member/promote', body: { ID: decimalId } },
  ]);
});

test.each([
  ['etcdserver: can only promote a learner member which is in sync with leader', true],
  ['etcdserver: too many learner members in cluster', true],
  ['etcdserver: unhealthy cluster', true],
  ['etcdserver: request timed out', false],
  ['etcdserver: leader changed', false],
  [undefined, false],
])('%s: known to have changed nothing: %s', async (message, isRefusal) => {
  const gateway = await member(() => message && [503, { message }]);
  const error = await etcd.changeMember(gateway, 'promote', hexId).then(expect.unreachable, (thrown) => thrown);
  expect(error instanceof etcd.RefusedError).toBe(isRefusal);
});

test('sends nothing to a server of another CA', async () => {
  const { url, requests } = await serve(otherTls, () => [200, list]);
  await expect(etcd.listMembers({ ...access, endpoint: url }, true)).rejects.toThrow(/certificate/);
  expect(requests).toEqual([]);
});

test('a read counts only if it is answered, and is not a serializable one', async () => {
  const healthy = await member(() => [200, { header }]);
  expect(await etcd.servesLinearizableRead(healthy)).toBe(true);
  expect(healthy.requests[0].body.serializable).toBeFalsy();
  expect(await etcd.servesLinearizableRead(await member(() => [503, { message: 'no leader' }]))).toBe(false);
});

test('prefers a linearizable list, and marks one that is not', async () => {
  const cutOff = await member(({ body }) => (body.linearizable ? [503, { message: 'no leader' }] : [200, list]));
  const [healthy, dead] = [await member(() => [200, list]), await member(() => undefined)];
  const find = (...members) =>
    findMembers(
      members.map(({ endpoint }) => endpoint),
      access,
    );
  expect(await find(dead, cutOff, healthy)).toMatchObject({
    list: { linearizable: true },
    gateway: { endpoint: healthy.endpoint },
  });
  expect((await find(dead, cutOff)).list.linearizable).toBe(false);
  expect([await find(dead), await find()]).toEqual([{ silence: 'unreachable' }, { silence: 'unreachable' }]);
});

test('a member is silent if another etcd answers at its address', async () => {
  const { endpoint } = await member(() => [200, { header, leader: decimalId, raftIndex: '9', raftAppliedIndex: '7' }]);
  const members = [hexId, 'ff'].map((id) => ({ id, clientUrls: [endpoint] }));
  const { statuses } = await surveyMembers({ members }, access);
  expect([...statuses]).toMatchObject([[hexId, { isLeader: true, isLearner: false, raftIndex: 9, appliedIndex: 7 }]]);
});
