import { describe, expect, test, vi } from 'vitest';
import { hostPaths, onHost } from '../../../../src/bottlerocket/paths.ts';
import { runPlan } from '../../../../src/engine/run-plan.ts';
import { checkEtcdStep, removeLearner, resumeEtcd } from '../../../../src/etcd/membership/steps.ts';
import { manifestPath } from '../../../../src/kubeadm/outputs.ts';
import { etcdJoin } from '../../../../src/steps/etcd.ts';
import { providerTaint } from '../../fakes/api-server.ts';
import { address } from '../../fakes/credentials.ts';
import { etcdManifest } from '../../fakes/manifests.ts';
import { FakeNode, look, podUid, track } from '../../fakes/node.ts';
import { pass, useFakeTime } from '../../fakes/timers.ts';
import { userData } from '../../fakes/user-data.ts';

vi.mock('node:timers/promises', () => import('../../fakes/timers.ts'));
useFakeTime();

const prepared = () => new FakeNode(userData.controlPlane()).prepare();
const registered = (kubeNode) => prepared().joinKubelet(kubeNode);

function start(node, step = etcdJoin) {
  node.journal.addSteps([step.name]);
  return Object.assign(track(runPlan(step, node.run)), { step: () => node.journal.step(step.name) });
}

async function joined(node, seconds = 30) {
  const run = start(node);
  await pass(seconds);
  return run;
}

/** Runs the join from a large lag, while the voters' log and the learner's grow at these rates. */
async function whileEachSecond(node, seconds, rates) {
  node.etcd.raftIndex = 10_000;
  const run = start(node);
  for (let second = 0; second < seconds; second++) {
    for (const [index, rate] of Object.entries(rates)) node.etcd[index] += rate;
    await pass(1);
  }
  return run;
}

describe('etcd-join', () => {
  test('adds a learner, and lets kubeadm promote it', async () => {
    const node = registered();
    expect((await joined(node)).step()).toMatchObject({
      state: 'done',
      attempts: 1,
      note: 'member 65 is a healthy voter',
    });
    expect(node.etcd.changes.map(({ call }) => call)).toEqual(['add']);
    expect(node.journal.state).toMatchObject({ member: { role: 'voter', voters: 2 }, voterId: '65' });
    expect(node.journal.state.fallback).toBeUndefined();
  });

  test.each([
    ['fails-after-promotion', /is a voter.*can only promote/s],
    ['hangs', /is a voter.*stopped/s],
  ])('chooses the fallback when kubeadm %s', async (etcdPhase, evidence) => {
    const node = Object.assign(registered(), { etcdPhase });
    expect((await joined(node)).outcome).toBe('done');
    expect(node.journal.state.fallback.evidence).toMatch(evidence);
  });

  test('chooses the fallback on a voter that an earlier run left, without running the phase', async () => {
    const node = prepared().complete();
    await joined(node);
    expect(node.journal.state.fallback.evidence).toMatch(/found half joined/);
    expect(node.commands.join()).not.toContain('kubeadm');
  });

  test.each([
    ['fails', {}, /no client/],
    ['writes-nothing', {}, /wrote no manifest/],
    ['fails-after-promotion', { fallback: false }, /can only promote/],
    ['hangs', { fallback: false, etcdJoinTimeout: 10_000 }, /waiting for kubeadm's etcd phase to end/],
  ])('fails when kubeadm %s, with the settings %j', async (etcdPhase, settings, message) => {
    const node = Object.assign(registered(), { etcdPhase });
    Object.assign(node.settings, settings);
    expect((await joined(node, 60)).outcome.message).toMatch(message);
  });

  test('backs off from one second while etcd refuses, and says what etcd said', async () => {
    const node = registered();
    node.etcd.refusing = 'etcdserver: unhealthy cluster';
    const run = await joined(node, 25);
    const times = node.etcd.changes.map(({ at }) => at);
    expect(times.slice(1).map((at, index) => Math.floor((at - times[index]) / 1000))).toEqual([1, 2, 4, 8, 8]);
    expect(run.step().diagnosis.seen).toContain('unhealthy cluster');
    expect(node.journal.state).toMatchObject({ unanswered: undefined, member: { role: 'none' } });
  });

  test('after a change without an answer, does not claim to have no member', async () => {
    const node = registered();
    node.etcd.refusing = 'etcdserver: request timed out';
    await joined(node, 5);
    expect(node.journal.state).toMatchObject({ unanswered: { change: 'add' }, member: { role: 'learner' } });
  });

  test.each([
    ['node-cordoned', (node) => node.joinKubelet({ unschedulable: true })],
    ['no-provider-id', (node) => node.joinKubelet({ providerID: undefined, taints: [providerTaint] })],
    ['duplicate-name', (node) => node.joinKubelet({ machineID: 'other' })],
    [
      'node-not-registered',
      (node) => node.joinKubelet(false).journal.update({ node: { name: 'cp-2', registered: true } }),
    ],
    ['token-expired', (node) => Object.assign(node.api, { token: 'others.0123456789abcdef' })],
    ['settings-api-unavailable', (node) => Object.assign(node, { hostFailures: Infinity })],
    ['foreign-learner', (node) => node.etcd.add('10.0.0.7', { name: '', isLearner: true })],
    ['etcd-auth-enabled', (node) => Object.assign(node.etcd.troubles, { '10.0.0.1': 'user-auth' })],
    ['etcd-no-quorum', (node) => Object.assign(node.etcd, { hasQuorum: false })],
    ['foreign-etcd-data', (node) => node.write(`${hostPaths.etcd}/member/wal/0.wal`, 'torn')],
  ])('adds nothing while it is blocked by %s', async (id, arrange) => {
    const node = prepared();
    arrange(node);
    expect((await joined(node, 15)).step()).toMatchObject({ state: 'blocked', attempts: 1, diagnosis: { id } });
    expect(node.etcd.changes).toEqual([]);
  });

  test('starts its learner while the kubelet is held back, and promotes only after the providerID', async () => {
    const node = prepared();
    node.settings.etcdJoinTimeout = 5000;
    const run = await joined(node, 20);
    expect(run.step()).toMatchObject({ attempts: 1, waitingFor: 'the Node to register' });
    node.joinKubelet({ providerID: undefined, taints: [providerTaint] });
    await pass(20);
    expect(node.etcd.at(address)).toMatchObject({ name: 'cp-2', isLearner: true });
    node.api.register();
    await pass(5);
    expect([run.outcome, node.etcd.at(address).isLearner]).toEqual(['done', false]);
  });

  test('withdraws the learner of a cordoned Node, keeps its data, and joins after the cordon', async () => {
    const node = registered({ unschedulable: true }).runMember({ isLearner: true });
    const run = await joined(node, 30);
    expect([node.etcd.at(address), node.journal.state.member.role, run.step().state]).toEqual([
      undefined,
      'none',
      'blocked',
    ]);
    expect(node.files.list(hostPaths.etcd)).toEqual([expect.stringMatching(/^removed-member-/)]);
    node.api.register();
    await pass(40);
    expect(run.step()).toMatchObject({ state: 'done', attempts: 1 });
  });

  test("withdraws its learner while the host's API stays down", async () => {
    const node = registered().runMember({ isLearner: true });
    node.hostFailures = Infinity;
    await joined(node, 170);
    expect(node.etcd.at(address)).toBeDefined();
    await pass(30);
    expect(node.etcd.at(address)).toBeUndefined();
  });

  test("waits for the kubelet to end a removed member's pod before it moves the data", async () => {
    const teardown = onHost(`/var/lib/kubelet/pods/${podUid}`);
    const node = registered().runMember({ isLearner: true }).write(`${teardown}/containers/etcd/a`, '');
    node.etcd.members.pop();
    const run = await joined(node);
    expect([run.step().waitingFor, node.files.list(hostPaths.etcd)]).toEqual(['the etcd pod to stop', ['member']]);
    node.remove(teardown);
    await pass(10);
    expect(run.outcome).toBe('done');
  });

  test.each([
    ['learner-unstarted', (node) => node.held.add('etcd')],
    ['learner-catching-up', (node) => Object.assign(node.runMember({ isLearner: true }).etcd, { appliedByLearner: 5 })],
    ['learner-unreachable', (node) => Object.assign(node.runMember({ isLearner: true }), { route: () => undefined })],
    ['voter-unhealthy', (node) => Object.assign(node.runMember().etcd, { hasQuorum: false })],
  ])('explains a long wait as %s', async (id, arrange) => {
    const node = registered();
    arrange(node);
    expect((await joined(node, 10)).step()).toMatchObject({ state: 'running', diagnosis: { id } });
  });

  test('withdraws a learner that has another name than the Node, and starts one with the right name', async () => {
    const node = registered().runMember({ isLearner: true, name: 'before-renaming' });
    expect((await joined(node, 60)).outcome).toBe('done');
    expect([node.etcd.changes.map(({ call }) => call), node.etcd.at(address).name]).toEqual([
      ['remove', 'add'],
      'cp-2',
    ]);
  });

  test('never runs kubeadm beside a learner that is down and has lost its manifests', async () => {
    const node = prepared().giveData(12);
    node.etcd.add(address, { name: 'cp-2', isLearner: true });
    await joined(node, 20);
    expect([node.etcd.changes.map(({ call }) => call), node.commands.join().includes('kubeadm')]).toEqual([
      ['remove'],
      false,
    ]);
  });

  test('promotes a learner that lags now and then, without starting kubeadm again and again', async () => {
    const node = Object.assign(registered().runMember({ isLearner: true }), { etcdPhase: 'hangs' });
    const run = start(node);
    for (let second = 0; second < 20; second++) {
      node.etcd.appliedByLearner = second % 2 ? 5 : 100;
      await pass(1);
    }
    expect([run.outcome, node.commands.filter((line) => line.includes('--skip-phases')).length]).toEqual(['done', 2]);
  });

  test('times out and names a learner that falls further behind, although it applies entries', async () => {
    const node = registered().runMember({ isLearner: true });
    Object.assign(node.settings, { etcdJoinTimeout: 20_000, etcdJoinAttempts: 2 });
    const run = await whileEachSecond(node, 50, { raftIndex: 200, appliedByLearner: 100 });
    expect(run.step()).toMatchObject({ state: 'failed', attempts: 2, diagnosis: { id: 'learner-falling-behind' } });
  });

  test('gives a learner all the time it needs while it gains on the voters', async () => {
    const node = registered().runMember({ isLearner: true });
    Object.assign(node.settings, { etcdJoinTimeout: 20_000, etcdJoinAttempts: 1 });
    const run = await whileEachSecond(node, 50, { raftIndex: 100, appliedByLearner: 101 });
    expect(run.step()).toMatchObject({ state: 'running', attempts: 1, diagnosis: { id: 'learner-catching-up' } });
  });

  test('stays blocked while a full disk stops kubeadm, and withdraws its learner in time', async () => {
    const node = registered();
    node.refusals = [{ phase: '--skip-phases', error: 'error: write etcd.yaml: no space left on device' }];
    const run = await joined(node, 5);
    for (let second = 0; second < 170; second += 2) {
      expect(run.step()).toMatchObject({ state: 'blocked', attempts: 1, diagnosis: { id: 'disk-full' } });
      await pass(2);
    }
    await pass(20);
    expect(node.etcd.changes.map(({ call }) => call)).toEqual(['add', 'remove']);
    node.refusals = [];
    await pass(40);
    expect(run.step()).toMatchObject({ state: 'done', attempts: 1 });
  });

  test('fails for good when its voter has been removed', async () => {
    const node = registered();
    node.journal.update({ voterId: 'ff' });
    expect((await joined(node)).step()).toMatchObject({ attempts: 1, diagnosis: { id: 'member-removed' } });
  });
});

describe('check-etcd, beside a dead voter', () => {
  test.each([
    ['3.5.21', 5, 'dead-voter'],
    ['3.5.30', 4, 'done'],
    ['3.6.9', 4, 'dead-voter'],
    ['3.6.12', 3, 'dead-voter'],
    ['3.6.12', 4, 'done'],
    ['3.7.0', 5, 'done'],
  ])('on etcd %s with %i voters gives %s', async (version, voters, outcome) => {
    const node = prepared();
    for (let host = 2; host <= voters; host++) node.etcd.add(`10.0.0.${host}`);
    Object.assign(node.etcd, { version, troubles: { '10.0.0.2': 'down' } });
    node.route = (url) => !url.includes('10.0.0.2') && address;
    const { kind, diagnosis } = await look(node, checkEtcdStep);
    expect(diagnosis?.id ?? kind).toBe(outcome);
    expect(JSON.stringify(diagnosis ?? '')).not.toContain('risk');
  });
});

test("check-etcd leaves out kubeadm's check once our member exists", async () => {
  expect(await look(prepared(), checkEtcdStep)).toMatchObject({ label: "kubeadm's check-etcd" });
  expect(await look(prepared().runMember({ isLearner: true }), checkEtcdStep)).toMatchObject({
    note: 'our member exists',
  });
});

describe('resume-etcd', () => {
  const withManifest = (node) => node.write(manifestPath('etcd'), etcdManifest(node.etcd.members));

  test('knows that a node without a certificate has no member, and claims nothing otherwise', async () => {
    const fresh = () => new FakeNode(userData.controlPlane());
    expect(await look(fresh(), resumeEtcd)).toEqual({ kind: 'done', facts: { member: { role: 'none' } } });
    for (const node of [prepared(), withManifest(fresh())])
      expect(await look(node, resumeEtcd)).toEqual({ kind: 'done' });
  });

  test('starts a member that has data while nothing else answers', async () => {
    const node = withManifest(prepared().giveData(12));
    node.api.trouble = 'down';
    node.etcd.troubles['10.0.0.1'] = 'down';
    const run = start(node, resumeEtcd);
    await pass(5);
    expect([node.files.list(hostPaths.staticPods), run.step().diagnosis.id]).toEqual([['etcd'], 'etcd-unreachable']);
  });

  test.each([
    ['voter-never-started', (node) => node.etcd.add(address, { name: '' })],
    ['etcd-no-quorum', (node) => node.etcd.add(address, { name: '', isLearner: true })],
    [
      'voter-unhealthy',
      (node) => Object.assign(node.runMember().writePodLog('etcd', 3).etcd.troubles, { [address]: 'down' }),
    ],
  ])('without a quorum, blocks with %s', async (id, arrange) => {
    const node = prepared();
    node.journal.update({ member: { role: 'learner' } });
    node.etcd.hasQuorum = false;
    arrange(node);
    const verdict = look(node, resumeEtcd);
    await pass(2);
    expect(await verdict).toMatchObject({ kind: 'blocked', diagnosis: { id } });
  });
});

describe('remove-learner', () => {
  test('waits for any promotion to land, removes the learner, and only then stops its pod', async () => {
    const node = registered().runMember({ isLearner: true });
    const run = start(node, removeLearner);
    await pass(7);
    expect([node.etcd.changes, node.files.list(hostPaths.staticPods)]).toEqual([[], ['etcd']]);
    await pass(3);
    expect([run.outcome, node.etcd.at(address), node.files.list(hostPaths.staticPods)]).toEqual([
      'done',
      undefined,
      [],
    ]);
  });

  test('keeps a learner that has become a voter meanwhile', async () => {
    const node = registered().runMember({ isLearner: true });
    const run = start(node, removeLearner);
    await pass(7);
    node.etcd.at(address).isLearner = false;
    await pass(10);
    expect([run.step().note, node.etcd.changes]).toEqual(['it has become a voter, so the join goes on', []]);
  });
});
