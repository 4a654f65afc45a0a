import { expect, test } from 'vitest';
import { clusterConfiguration } from '../../../src/node/cluster-configuration.ts';
import { FakeNode } from '../fakes/node.ts';
import { pass, useFakeTime } from '../fakes/timers.ts';
import { userData } from '../fakes/user-data.ts';

useFakeTime();

test('steps that follow one another share an answer, and a correction shows within half a second', async () => {
  const node = new FakeNode(userData.controlPlane()).prepare();
  const version = async () => (await clusterConfiguration(node.context)).kubernetesVersion;
  expect(await version()).toBe('v1.34.3');
  node.api.configuration.kubernetesVersion = 'v1.34.4';
  expect(await version()).toBe('v1.34.3');
  await pass(0.5);
  expect(await version()).toBe('v1.34.4');
});

test('a failure is not remembered', async () => {
  const node = new FakeNode(userData.controlPlane()).prepare();
  node.api.trouble = 'down';
  await expect(clusterConfiguration(node.context)).rejects.toThrow('timed out');
  node.api.trouble = undefined;
  await pass(0.3);
  expect(await clusterConfiguration(node.context)).toMatchObject({ kubernetesVersion: 'v1.34.3' });
});
