import { describe, expect, test, vi } from 'vitest';
import { BlockedError } from '../../../src/diagnoses/diagnosis.ts';
import { kubeadmCall, withCluster } from '../../../src/node/kubeadm-call.ts';
import { FakeNode, track } from '../fakes/node.ts';
import { pass, setTimeout as sleep, useFakeTime } from '../fakes/timers.ts';
import { userData } from '../fakes/user-data.ts';

vi.mock('node:timers/promises', () => import('../fakes/timers.ts'));
useFakeTime();

describe('a phase that takes a minute', () => {
  const start = (node) => track(withCluster(node.context, {}, ({ signal }) => sleep(60_000, undefined, { signal })));
  const nodes = {
    'by its certificate': () => new FakeNode(userData.controlPlane()).prepare(),
    'by a token': () => new FakeNode(userData.worker()),
  };

  test.each(Object.keys(nodes))('%s outlives any number of short outages', async (way) => {
    const node = nodes[way]();
    const phase = start(node);
    for (const trouble of [500, 'down', 'slow', 401, 500, 503]) {
      node.api.trouble = trouble;
      await pass(3);
      node.api.trouble = undefined;
      await pass(7);
    }
    expect(phase.outcome).toBe('done');
  });

  test.each([
    ['by its certificate', { trouble: 'down' }, 'endpoint-unreachable'],
    ['by a token', { token: 'others.0123456789abcdef' }, 'token-expired'],
  ])('%s is stopped, as a block, when %j lasts', async (way, fault, id) => {
    const node = nodes[way]();
    const phase = start(node);
    Object.assign(node.api, fault);
    await pass(7);
    expect(phase.outcome).toBeInstanceOf(BlockedError);
    expect(phase.outcome.diagnosis.id).toBe(id);
  });
});

test("a phase's failure is its own while the cluster is well, and a block while it is not", async () => {
  const node = new FakeNode(userData.controlPlane()).prepare();
  const failure = async () => {
    const phase = track(withCluster(node.context, {}, () => Promise.reject(new Error('its own'))));
    await pass(1);
    return phase.outcome.message;
  };
  expect(await failure()).toBe('its own');
  node.api.failingCheck = 'kms-providers';
  expect(await failure()).toMatch(/endpoint-unreachable.*500 to \/readyz \(failing checks: kms-providers\)/);
});

test('kubeadm gets the proxy only for phases that write pods, and then the cluster goes around it', async () => {
  const node = new FakeNode(userData.controlPlane()).prepare();
  node.env.HTTPS_PROXY = 'http://proxy';
  expect((await kubeadmCall(node.context)).env).toEqual({});
  expect((await kubeadmCall(node.context, { podsBypassing: ['etcd'] })).env.NO_PROXY).toBe('10.0.0.10,10.0.0.12,etcd');
});

test("the first node's token is the config's, or else the one that its kubelet was given", async () => {
  const tokenOf = async (node) => (await kubeadmCall(node.context)).documents[0].bootstrapTokens[0].token;
  const node = new FakeNode(userData.init({ endpoint: undefined }));
  expect(await tokenOf(node)).toMatch(/^\w{6}\.\w{16}$/);
  node.hostSettings['bootstrap-token'] = 'stored';
  expect(await tokenOf(node)).toBe('stored');
  node.userData.config.token = 'given';
  expect(await tokenOf(node)).toBe('given');
});
