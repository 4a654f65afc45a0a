import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Kubeadm } from '../../../src/kubeadm/kubeadm.ts';
import { etcdPhases, skippingAllBut, skippingForFallback } from '../../../src/kubeadm/phases.ts';
import { scope, scratch } from '../system/scratch.ts';
import { fakeKubeadm, phasesByVersion } from './fake-kubeadm.ts';

const call = { ...scope, documents: [{ kind: 'JoinConfiguration', value: 'on' }] };
const onlyEtcd = (phases) => skippingAllBut(phases, etcdPhases);
const onlyCheck = (phases) => skippingAllBut(phases, ['check-etcd']);
const [oldEtcd, mark] = ['control-plane-join/etcd', 'control-plane-join/mark-control-plane'];
const updateStatus = 'control-plane-join/update-status';

function setUp(phases) {
  const folder = scratch();
  const fake = fakeKubeadm(folder, phases);
  return { ...fake, folder, kubeadm: new Kubeadm(fake.binary, folder) };
}

async function phasesRun(phases, choose) {
  const { kubeadm, ran } = setUp(phases);
  await kubeadm.joinSkipping(choose, call);
  return ran();
}

describe.each([
  ['1.29', [oldEtcd], [updateStatus, mark]],
  ['1.30', [oldEtcd], [updateStatus, mark]],
  ['1.31', ['etcd-join', oldEtcd], [mark]],
  ['1.32', ['etcd-join', oldEtcd], [mark]],
  ['1.33', ['etcd-join', oldEtcd], [mark]],
  ['1.34', ['etcd-join', oldEtcd], [mark]],
  ['1.35', ['etcd-join', oldEtcd], [mark]],
  ['1.36', ['etcd-join'], [mark]],
])('kubeadm %s', (version, etcd, fallback) => {
  test.each([
    ['the etcd phase', onlyEtcd, etcd],
    ['check-etcd', onlyCheck, ['check-etcd']],
    ['the fallback', skippingForFallback, fallback],
  ])('%s runs just what it should', async (_, choose, expected) => {
    expect(await phasesRun(phasesByVersion[version], choose)).toEqual(expected);
  });
});

test('phases of a future kubeadm are kept out of single phases, and run by the fallback', async () => {
  const future = phasesByVersion['1.36'].toSpliced(-1, 0, '/label-v2', 'attest-node');
  expect(await phasesRun(future, onlyEtcd)).toEqual(['etcd-join']);
  expect(await phasesRun(future, onlyCheck)).toEqual(['check-etcd']);
  expect(await phasesRun(future, skippingForFallback)).toEqual([mark, 'control-plane-join/label-v2', 'attest-node']);
});

test('the fallback is the command that operators type, plus the old etcd phase', async () => {
  const { kubeadm, lines } = setUp(phasesByVersion['1.34']);
  await kubeadm.joinSkipping(skippingForFallback, call);
  expect(lines('calls')).toEqual([
    `preflight,check-etcd,control-plane-prepare,kubelet-start,etcd-join,wait-control-plane,kubelet-wait-bootstrap,${oldEtcd}`,
  ]);
});

test('a rejected name is not offered again', async () => {
  const { kubeadm, lines } = setUp(phasesByVersion['1.29']);
  await kubeadm.joinSkipping(onlyCheck, call);
  const before = lines('calls').length;
  await kubeadm.joinSkipping(skippingForFallback, call);
  expect(lines('calls')).toHaveLength(before + 1);
});

test('a rejected name that we cannot drop is an error, not a loop', async () => {
  const { kubeadm } = setUp(phasesByVersion['1.34']);
  await expect(kubeadm.joinSkipping(() => ['nonsense'], call)).rejects.toThrow('invalid phase name: nonsense');
});

test('nothing is run when --help lists no phases', async () => {
  const { kubeadm, folder, lines } = setUp(phasesByVersion['1.34']);
  writeFileSync(join(folder, 'help'), 'Usage: kubeadm join');
  await expect(kubeadm.joinSkipping(onlyEtcd, call)).rejects.toThrow('lists no phases');
  expect(lines('calls')).toEqual([]);
});

test('a string that YAML 1.1 would read as a boolean reaches kubeadm quoted', async () => {
  const { kubeadm, lines } = setUp(phasesByVersion['1.34']);
  await kubeadm.joinSkipping(onlyEtcd, call);
  expect(lines('config')).toContain('value: "on"');
});
