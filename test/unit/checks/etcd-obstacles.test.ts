import { expect, test } from 'vitest';
import { deadVoter, foreignLearner } from '../../../src/checks/etcd-obstacles.ts';

const member = (id, isLearner = false) => ({
  id,
  name: isLearner ? '' : `node-${id}`,
  peerUrls: [`https://${id}:2380`],
  clientUrls: [`https://${id}:2379`],
  isLearner,
});
const list = { members: [member('a'), member('b'), member('c'), member('d', true)], linearizable: true };
const answering = (...ids) => new Map(ids.map((id) => [id, {}]));

test('a silent learner is no dead voter', () => {
  expect(deadVoter('stacked', list, answering('a', 'b', 'c'))).toBeUndefined();
});

test('names a dead voter and the margin, and removes it through a live one', () => {
  expect(deadVoter('stacked', list, answering('b', 'c'))).toMatchObject({
    seen: expect.stringMatching(/voter a \(node-a.*2 of 3 .*margin is 0/),
    command: expect.stringMatching(/exec etcd-node-b .*--endpoints https:\/\/b:2379 .* member remove a$/),
  });
});

test('offers no removal without quorum', () => {
  const diagnosis = deadVoter('stacked', { ...list, linearizable: false }, answering('c'));
  expect(diagnosis.seen).toContain('margin is -1');
  expect(diagnosis.command).toBeUndefined();
});

test("gives a foreign learner's ID, URL and removal, and warns if it runs", () => {
  expect(foreignLearner('etcdadm', list, answering())).toMatchObject({
    seen: expect.stringMatching(/Learner d .*https:\/\/d:2380.*does not answer/),
    command: expect.stringMatching(/^etcdctl .* member remove d$/),
  });
  expect(foreignLearner('etcdadm', list, answering('d')).seen).toContain('may still be joining');
});
