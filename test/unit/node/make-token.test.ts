import { expect, test, vi } from 'vitest';
import { makeToken } from '../../../src/node/credentials/signed.ts';
import { FakeNode } from '../fakes/node.ts';
import { pass, useFakeTime } from '../fakes/timers.ts';
import { userData } from '../fakes/user-data.ts';

vi.mock('node:timers/promises', () => import('../fakes/timers.ts'));
useFakeTime();

test('a control plane registers a token, though its first request is refused, and leaves no copy of the CA', async () => {
  const node = new FakeNode(userData.controlPlane());
  const answer = vi.spyOn(node.api, 'answer').mockReturnValue({ status: 201 });
  answer.mockReturnValueOnce({ status: 401, body: '' });
  const [token] = await Promise.all([makeToken(node.context, node.writers), pass(2)]);
  const [id, secret] = token.split('.');
  expect(answer.mock.lastCall[1].body).toMatchObject({
    metadata: { name: `bootstrap-token-${id}` },
    stringData: { 'token-id': id, 'token-secret': secret },
  });
  expect(node.commands.join()).not.toContain(secret);
  expect([node.files.exists('/dev/shm'), node.files.list('/dev/shm')]).toEqual([true, []]);
});

test.each([userData.worker(), userData.init(), userData.controlPlane({}, [])])(
  '$role without the CA or a join makes none',
  async (given) => {
    const node = new FakeNode(given);
    expect(await makeToken(node.context, node.writers)).toBeUndefined();
    expect(node.commands).toEqual([]);
  },
);
