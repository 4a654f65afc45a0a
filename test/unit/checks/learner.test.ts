import { describe, expect, test, vi } from 'vitest';
import { problemOf } from '../../../src/checks/finding.ts';
import { checkPeerPort, checkSyncTime } from '../../../src/checks/node/learner.ts';
import { problemAt } from '../../../src/checks/on-machine.ts';
import { runPlan } from '../../../src/engine/run-plan.ts';
import { guardedJoin } from '../../../src/etcd/membership/steps.ts';
import { etcdJoin } from '../../../src/steps/etcd.ts';
import { clientsOfPort } from '../../../src/system/network/sockets.ts';
import { address } from '../fakes/credentials.ts';
import { FakeNode, track } from '../fakes/node.ts';
import { pass, useFakeTime } from '../fakes/timers.ts';
import { userData } from '../fakes/user-data.ts';

vi.mock('node:timers/promises', () => import('../fakes/timers.ts'));
useFakeTime();

const socket = (remote, state = '01', retransmissions = '00000000', local = '0C00000A:094C') =>
  `   1: ${local} ${remote}:D431 ${state} 00000000:00000000 00:00000000 ${retransmissions}     0        0 1 1\n`;
const listener = socket('00000000', '0A');
const from = (host) => socket(`0${host}00000A`);
const times = (count, seconds) => Array(count).fill(seconds);

function withLearner(voters = 1) {
  const node = new FakeNode(userData.controlPlane()).prepare().joinKubelet();
  for (let host = 2; host <= voters; host++) node.etcd.add(`10.0.0.${host}`);
  return node.runMember({ isLearner: true });
}

async function verdict(check, node) {
  const asked = check(node.context);
  await pass(8);
  const finding = await asked;
  return problemOf(finding)?.id ?? finding.result;
}

function join(node) {
  node.journal.addSteps([etcdJoin.name]);
  return track(runPlan(etcdJoin, node.run));
}

test("the kernel's tables give the clients of a port in both families", () => {
  const v6 = (remote) => socket(remote, '01', '00000000', `${'0'.repeat(32)}:094C`);
  const node = new FakeNode()
    .write('/proc/net/tcp', `  sl  local_address\n${listener}${from(1)}${from(1)}${socket('0300000A', '06')}`)
    .write('/proc/net/tcp6', v6('000077FD000000000000000011000000') + v6('0000000000000000FFFF00000200000A'));
  expect(clientsOfPort(node.files, 2380)).toEqual(['10.0.0.1', 'fd77::11', '10.0.0.2']);
  expect(clientsOfPort(node.files, 2379)).toBeUndefined();
});

describe('peer-port', () => {
  test.each([
    ['all are connected', from(1) + from(2) + from(3), {}, 'fine'],
    ['none is', '', {}, 'peer-port-closed'],
    ['one of three is not', from(1) + from(2), {}, 'peer-port-closed'],
    ['the packets to one are lost', from(1) + from(2) + socket('0300000A', '01', '00000004'), {}, 'peer-port-closed'],
    ['a packet is sent again', from(1) + from(2) + socket('0300000A', '01', '00000001'), {}, 'fine'],
    ['one connects through NAT', from(1) + from(2) + from(9), {}, 'fine'],
    ['the one that is not connected is late', from(1) + from(2), { '10.0.0.3': 'slow' }, 'fine'],
    ['most are late and not connected', from(1), { '10.0.0.2': 'slow', '10.0.0.3': 'slow' }, 'could-not-tell'],
    ['our learner is late', '', { [address]: 'slow' }, 'could-not-tell'],
    ['our learner is down', '', { [address]: 'down' }, 'skipped'],
  ])('of three voters, %s', async (_, sockets, troubles, expected) => {
    const node = withLearner(3).write('/proc/net/tcp', listener + sockets);
    node.etcd.troubles = troubles;
    expect(await verdict(checkPeerPort, node)).toBe(expected);
  });

  test('voters that we cannot reach either are left to the other checks', async () => {
    const node = withLearner().write('/proc/net/tcp', listener);
    node.route = () => undefined;
    expect(await verdict(checkPeerPort, node)).toBe('fine');
  });

  test('a voter that is slow to dial shows no block', async () => {
    const node = withLearner().write('/proc/net/tcp', listener);
    const run = join(node);
    await pass(8);
    expect([node.etcd.at(address).isLearner, node.journal.state.diagnosis]).toEqual([true, undefined]);
    node.write('/proc/net/tcp', listener + from(1));
    await pass(10);
    expect(run.outcome).toBe('done');
  });

  test('blocks a learner that gets no snapshot, and so never answers, until the port is open', async () => {
    const node = withLearner().write('/proc/net/tcp', listener);
    node.etcd.troubles[address] = 'down';
    const run = join(node);
    await pass(40);
    expect(node.journal.state).toMatchObject({ state: 'blocked', diagnosis: { id: 'peer-port-closed' } });
    node.write('/proc/net/tcp', listener + from(1)).etcd.troubles = {};
    await pass(20);
    expect([run.outcome, node.journal.step(etcdJoin.name).attempts]).toEqual(['done', 1]);
  });

  test('a learner that is down just while the guards ask is not promoted unjudged', async () => {
    const node = withLearner().write('/proc/net/tcp', listener);
    const step = guardedJoin((context) => {
      node.etcd.troubles[address] = 'down';
      return problemAt('membership', context).finally(() => delete node.etcd.troubles[address]);
    });
    node.journal.addSteps([step.name]);
    track(runPlan(step, node.run));
    await pass(20);
    expect(node.etcd.at(address).isLearner).toBe(true);
  });
});

describe('sync-time', () => {
  test.each([
    ['a quick disk', times(9, 0.004), [0.004], 'fine'],
    ['a busy disk', times(9, 0.1), [0.001], 'fine'],
    ['a few stalls', [...times(3, 0.004), 3, 9], [0.001], 'fine'],
    ['a slow disk', times(9, 1.2), [0.004], 'etcd-disk-slow'],
    ['a disk beyond the last bound', times(2, 20), [0.004], 'etcd-disk-slow'],
    ['voters that are about as slow', times(9, 1.2), [0.7], 'fine'],
    ['one slow voter of three', times(9, 1.2), [0.004, 1.2, 0.004], 'etcd-disk-slow'],
    ['two slow voters of three', times(9, 1.2), [1.2, 0.004, 1.2], 'fine'],
    ['no sync yet', [], [0.004], 'skipped'],
  ])('%s', async (_, ours, voters, expected) => {
    const node = withLearner(voters.length);
    node.etcd.syncs[address] = ours;
    for (const [index, seconds] of voters.entries()) node.etcd.syncs[`10.0.0.${index + 1}`] = times(9, seconds);
    expect(await verdict(checkSyncTime, node)).toBe(expected);
  });

  test('goes by the latest syncs, on both sides and over a restart', async () => {
    const node = withLearner();
    const { syncs } = Object.assign(node.etcd, {
      syncs: { [address]: times(999, 0.004), '10.0.0.1': times(999, 0.004) },
    });
    const after = (host, seconds) => syncs[host].push(...times(5, seconds)) && verdict(checkSyncTime, node);
    expect(await after(address, 0.004)).toBe('fine');
    expect(await after(address, 1.2)).toBe('etcd-disk-slow');
    expect(await after('10.0.0.1', 1.2)).toBe('fine');
    expect(await after('10.0.0.1', 0.004)).toBe('etcd-disk-slow');
    syncs[address] = [];
    expect(await after(address, 0.004)).toBe('fine');
  });

  test('a first look finds a disk that has only lately turned slow', async () => {
    const node = withLearner();
    const syncs = [...times(999, 0.004), ...times(4, 1.2)];
    node.etcd.syncs[address] = syncs;
    setTimeout(() => syncs.push(1.2), 1200);
    expect(await verdict(checkSyncTime, node)).toBe('etcd-disk-slow');
  });

  test('accuses nobody while the voters are late', async () => {
    const node = withLearner();
    Object.assign(node.etcd, { syncs: { [address]: [1.2] }, troubles: { '10.0.0.1': 'slow' } });
    expect(await verdict(checkSyncTime, node)).toBe('could-not-tell');
  });

  test.each([
    [5, 0, true],
    [2, 0, false],
    [122, 120_000, false],
  ])('of a learner that does not answer, %i slow syncs logged %i ms ago block: %s', async (count, age, isNamed) => {
    const entry = JSON.stringify({ ts: new Date(Date.now() - age), msg: 'slow fdatasync' });
    const node = withLearner().writePodLog('etcd', 0, `2026 stderr F ${entry}\n`.repeat(count));
    node.etcd.troubles[address] = 'down';
    join(node);
    await pass(10);
    const { state, diagnosis } = node.journal.step(etcdJoin.name);
    expect([state === 'blocked', diagnosis.id === 'etcd-disk-slow']).toEqual([isNamed, isNamed]);
  });

  test('stays named after the learner is withdrawn, and the next learner is judged afresh', async () => {
    const node = withLearner();
    node.settings.etcdJoinTimeout = 60_000;
    node.etcd.syncs[address] = times(9, 1.2);
    const run = join(node);
    await pass(85);
    expect([node.etcd.at(address), node.journal.state.diagnosis.id]).toEqual([undefined, 'etcd-disk-slow']);
    node.etcd.syncs[address] = times(3, 0.004);
    await pass(40);
    expect(run.outcome).toBe('done');
  });

  test('keeps a learner from its vote until the disk has recovered', async () => {
    const node = withLearner();
    node.etcd.syncs[address] = times(122, 1.2);
    const run = join(node);
    await pass(20);
    expect([node.etcd.at(address).isLearner, node.journal.state.diagnosis.id]).toEqual([true, 'etcd-disk-slow']);
    node.etcd.syncs[address].push(...times(5, 0.004));
    await pass(10);
    expect(run.outcome).toBe('done');
  });
});
