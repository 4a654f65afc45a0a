import { describe, expect, test, vi } from 'vitest';
import { hostPaths, onHost } from '../../../../src/bottlerocket/paths.ts';
import { checkEtcdFromNode } from '../../../../src/checks/node/etcd.ts';
import { runPlan } from '../../../../src/engine/run-plan.ts';
import { checkEtcdStep } from '../../../../src/etcd/membership/steps.ts';
import { etcdJoin } from '../../../../src/steps/etcd.ts';
import { address } from '../../fakes/credentials.ts';
import { FakeNode, look, track } from '../../fakes/node.ts';
import { pass, useFakeTime } from '../../fakes/timers.ts';
import { userData } from '../../fakes/user-data.ts';

vi.mock('node:timers/promises', () => import('../../fakes/timers.ts'));
useFakeTime();

const registered = (config) => new FakeNode(userData.controlPlane(config)).prepare().joinKubelet();

async function join(node, seconds) {
  node.journal.addSteps([etcdJoin.name]);
  const run = track(runPlan(etcdJoin, node.run));
  await pass(seconds);
  return run;
}

describe.each([
  ['etcd-no-room', (node) => Object.assign(node.room, { [onHost('/var/lib')]: 80e6 })],
  ['etcd-no-room', (node) => Object.assign(node.etcd, { dbSize: 1e9 }) && Object.assign(node.room, { '/': 1.2e9 })],
  ['disk-read-only', (node) => node.write(`${hostPaths.etcd}/lost+found`, '').readOnly.push(hostPaths.etcd)],
  ['etcd-no-space', (node) => node.etcd.errors.push('memberID:1 alarm:NOSPACE ')],
  ['etcd-corrupt', (node) => node.etcd.errors.push('memberID:1 alarm:CORRUPT ')],
  ['etcd-quota-too-small', (node) => Object.assign(node.etcd, { dbSize: 3e9, quota: 8e9 })],
])('with %s', (id, arrange) => {
  test('no learner is added, and doctor says the same', async () => {
    const node = registered();
    arrange(node);
    await join(node, 10);
    expect([node.etcd.changes, node.journal.state.diagnosis.id]).toEqual([[], id]);
    const finding = checkEtcdFromNode(node.context);
    await pass(2);
    expect((await finding).problem.id).toBe(id);
  });

  test('a learner is not promoted until that has passed', async () => {
    const node = registered().runMember({ isLearner: true });
    arrange(node);
    const run = await join(node, 20);
    expect([node.etcd.at(address).isLearner, node.journal.state.diagnosis.id]).toEqual([true, id]);
    Object.assign(node, { room: {}, readOnly: [] });
    Object.assign(node.etcd, { errors: [], dbSize: 5e6 });
    await pass(10);
    expect(run.outcome).toBe('done');
  });
});

test.each([
  [{ extraArgs: { 'quota-backend-bytes': '8589934592' } }, undefined],
  [{ extraArgs: [{ name: 'quota-backend-bytes', value: '8589934592' }] }, undefined],
  [{ extraEnvs: [{ name: 'ETCD_QUOTA_BACKEND_BYTES', value: '-1' }] }, undefined],
  [{ extraArgs: { 'quota-backend-bytes': '0' } }, 'etcd-quota-too-small'],
  [{ extraArgs: { 'quota-backend-bytes': '8589934592' }, dataDir: '/mnt/small/etcd' }, 'etcd-no-room'],
])('a database of 3 GB, with the configuration %j, gives %s', async (local, id) => {
  const node = registered().write(onHost('/mnt/small/file'), '');
  node.room[onHost('/mnt/small')] = 3e9;
  node.etcd.dbSize = 3e9;
  node.api.configuration.etcd = { local };
  const verdict = look(node, checkEtcdStep);
  await pass(2);
  expect((await verdict).diagnosis?.id).toBe(id);
});

test('a quota that a patch may raise is judged only once the manifest is made', async () => {
  const node = registered({ documents: [{ kind: 'JoinConfiguration', patches: { directory: '/patches' } }] });
  node.etcd.dbSize = 3e9;
  const verdict = look(node, checkEtcdStep);
  await pass(2);
  expect((await verdict).kind).toBe('act');
});

test('a voter is started although its disk is nearly full', async () => {
  const node = registered().runMember();
  node.room['/'] = 80e6;
  expect((await join(node, 10)).outcome).toBe('done');
});
