import { expect, test, vi } from 'vitest';
import { describeExamination } from '../../../src/cli/node/doctor.ts';
import { examine } from '../../../src/doctor/examine.ts';
import { FakeNode } from '../fakes/node.ts';
import { setTimeout as sleep, useFakeTime } from '../fakes/timers.ts';

vi.mock('node:timers/promises', () => import('../fakes/timers.ts'));
useFakeTime();

async function examined(node, timeout) {
  const examination = examine(node.readers, timeout);
  await vi.runAllTimersAsync();
  const { checks, ...rest } = await examination;
  const namesOf = (wanted) => checks.filter(({ result }) => result === wanted).map(({ name }) => name);
  const text = describeExamination(await examination).join(' ');
  return { ...rest, checks, text, problems: namesOf('problem'), unknown: namesOf('unknown') };
}

/** The API server takes this long to answer. */
function delayApi(node, seconds) {
  const { network } = node.readers;
  const { request } = network;
  network.request = async (sent) => {
    if (sent.url.startsWith('https://10.0.0.10')) await sleep(seconds * 1000, undefined, sent);
    return request(sent);
  };
  return node;
}

test('a healthy control plane has no problem, and nothing on it is changed', async () => {
  const node = new FakeNode().complete();
  expect(await examined(node)).toMatchObject({
    ok: true,
    complete: true,
    members: [{ role: 'leader', health: 'answers', lag: 0 }, { role: 'voter' }],
  });
  expect(node.commands.join()).not.toContain('apply');
  expect(node.etcd.changes).toEqual([]);
});

test('a check that runs out of time could not tell, holds up no other, and gets longer when asked', async () => {
  const node = delayApi(new FakeNode().complete(), 20);
  node.etcd.add('10.0.0.7', { name: '', isLearner: true });
  const hurried = await examined(node);
  expect(hurried).toMatchObject({
    complete: false,
    unknown: ['endpoint', 'node', 'versions', 'address-owner', 'kubelet-endpoint', 'kubelet-access', 'config-maps'],
    problems: ['etcd'],
  });
  expect(hurried.text).toMatch(/could not tell: endpoint, node, versions.*--timeout/);
  expect(hurried.text).not.toContain('endpoint-unreachable');
  expect(await examined(node, 30_000)).toMatchObject({ complete: true, problems: ['etcd'] });
});

test('servers that take the connection and answer late are no problem', async () => {
  const node = new FakeNode().complete();
  node.api.trouble = 'slow';
  node.probes['6443/readyz'] = 'slow';
  node.etcd.troubles['10.0.0.1'] = 'slow';
  expect(await examined(node)).toMatchObject({
    ok: false,
    problems: [],
    complete: false,
    members: [{ health: 'slow' }, {}],
  });
});

test('one cause is reported once, under the check that is about it', async () => {
  const node = new FakeNode().complete();
  node.api.trouble = 'down';
  const { problems, checks } = await examined(node);
  expect(problems).toEqual(['endpoint']);
  expect(checks).toContainEqual({ name: 'node', result: 'skipped', evidence: 'See endpoint.' });
});
