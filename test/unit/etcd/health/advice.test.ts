import { expect, test, vi } from 'vitest';
import { checkEtcdFromNode } from '../../../../src/checks/node/etcd.ts';
import { examine } from '../../../../src/doctor/examine.ts';
import { checkEtcdStep } from '../../../../src/etcd/membership/steps.ts';
import { pkiPath } from '../../../../src/kubeadm/outputs.ts';
import { FakeNode, look } from '../../fakes/node.ts';
import { pass, useFakeTime } from '../../fakes/timers.ts';
import { userData } from '../../fakes/user-data.ts';

vi.mock('node:timers/promises', () => import('../../fakes/timers.ts'));
useFakeTime();

async function settled(work) {
  await pass(11);
  return work;
}

const removed = (diagnosis) => diagnosis?.action?.memberId;

test.each([
  ['a slow voter', { 3: 'well', 4: 'slow' }, 'voter-slow', undefined],
  ['a voter that only we cannot reach', { 3: 'well', 4: 'firewalled' }, 'dead-voter', undefined],
  ['a voter that has no leader', { 3: 'well', 4: 'cut-off' }, 'voter-cut-off', undefined],
  ['the silent one of two voters', { 3: 'down' }, 'dead-voter', undefined],
  ['a slow voter beside a dead one', { 3: 'slow', 4: 'down' }, 'dead-voter', undefined],
  ['a dead voter', { 3: 'well', 4: 'down' }, 'dead-voter', '4'],
  ['the dead one of five voters, beside a slow one', { 3: 'slow', 4: 'down', 5: 'well', 6: 'well' }, 'dead-voter', '4'],
])('the run and doctor agree on %s', async (_, others, id, toRemove) => {
  const node = new FakeNode(userData.controlPlane()).prepare();
  for (const [host, trouble] of Object.entries(others)) {
    node.etcd.add(`10.0.0.${host}`);
    node.etcd.troubles[`10.0.0.${host}`] = trouble;
  }
  const [run, doctor] = await settled(Promise.all([look(node, checkEtcdStep), checkEtcdFromNode(node.context)]));
  expect([run.diagnosis.id, removed(run.diagnosis)]).toEqual([id, toRemove]);
  expect([doctor.evidence, removed(doctor.problem)]).toEqual([run.diagnosis.seen, toRemove]);
});

test.each([
  ['a dead voter', (node) => Object.assign(node.etcd.troubles, { '10.0.0.2': 'down' }), ['dead-voter 2']],
  ['our own dead voter', (node) => Object.assign(node.etcd.troubles, { '10.0.0.12': 'down' }), ['voter-unhealthy']],
  [
    'an earlier member at our address',
    (node) => Object.assign(node.giveData(50).etcd.troubles, { '10.0.0.12': 'down' }),
    ['reused-address c'],
  ],
  [
    'a missing client key',
    (node) => node.remove(pkiPath('etcd/healthcheck-client.key')),
    ['etcd-client-certificate-missing'],
  ],
])('doctor gives one cure for %s', async (_, arrange, expected) => {
  const node = new FakeNode();
  node.etcd.add('10.0.0.2');
  arrange(node.complete());
  const { ok, checks } = await settled(examine(node.readers));
  const cures = checks.flatMap(({ name, diagnosis }) => (name.startsWith('etcd') && diagnosis) || []);
  expect([ok, cures.map((cure) => `${cure.id} ${removed(cure) ?? ''}`.trim())]).toEqual([false, expected]);
});
