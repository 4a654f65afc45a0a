import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decide } from '../../../../src/etcd/membership/decide.ts';
import { Joiner } from './joiner.ts';
import { peerUrl, urlsOf } from './model.ts';
import { parameters, properties, round } from './simulation.ts';

/** Plays rounds until the run is over or `isOver` says so, and returns the deeds and waits in order. */
async function playUntil(joiner, isOver = () => false, between = () => {}) {
  const moves = [];
  for (let count = 0; count < 400 && joiner.goal && !isOver(); count++) {
    const move = await round(joiner);
    moves.push(move.for ?? move.purpose ?? move.do);
    between();
  }
  return moves;
}

const joinerWith = (start) => new Joiner(decide, { voters: 3, ...start });
const moveOf = (joiner, changes = {}, goal = 'join') =>
  decide(goal, { ...joiner.observe(), ...changes }, joiner.memory).move;

describe('under lost, late and stale answers, crashes and other actors', { timeout: 600_000 }, () => {
  test('no safety rule is broken', () => fc.assert(properties.safety(decide), parameters));
  test('the join finishes once the faults stop', () => fc.assert(properties.joins(decide), parameters));
  test('giving up leaves no learner once the faults stop', () => fc.assert(properties.withdraws(decide), parameters));
});

describe('the simulation catches a decision that', () => {
  const withList = (change) => (seen) => ({ ...seen, list: seen.list && { ...seen.list, ...change(seen.list) } });
  const nameless = ({ members }) => ({ members: members.map((member) => ({ ...member, name: '' })) });
  const same = (value) => value;
  const earlier = (memory) => ({ ...memory, withdrawingSince: memory.withdrawingSince && -Infinity });
  test.each([
    [
      'believes a stale list',
      withList(() => ({ linearizable: true })),
      same,
      /second member|data was moved|left|voter was/,
    ],
    ['adopts a started member', withList(nameless), same, /another machine's member|left to add/],
    ['ignores the Node', (seen) => ({ ...seen, admission: { is: 'granted' } }), same, /without a Node|cordoned/],
    [
      'loses sight of kubeadm',
      (seen) => ({ ...seen, kubeadm: seen.kubeadm && { ...seen.kubeadm, state: 'stopped' } }),
      same,
      /without a Node/,
    ],
    ['races a promotion', same, earlier, /a voter was removed/],
    ['forgets a refusal', same, (memory) => ({ ...memory, setback: undefined }), /repeated at once/],
  ])('%s', async (_, distortSight, distortMemory, violation) => {
    const faulty = (goal, seen, memory) => decide(goal, distortSight(seen), distortMemory(memory));
    const result = await fc.check(properties.safety(faulty), { seed: 1, numRuns: 5000, endOnFailure: true });
    expect(result.errorInstance?.message).toMatch(violation);
  });
});

describe('against a controller that makes its pass every second', () => {
  test('a fresh machine loses no learner, however late its etcd starts', async () => {
    const joiner = joinerWith();
    const { cluster } = joiner;
    const runEtcd = cluster.runEtcd.bind(cluster);
    cluster.runEtcd = () => joiner.time > 30_000 && runEtcd();
    const moves = await playUntil(joiner, undefined, () => cluster.runController());
    expect([cluster.removedByController, cluster.ours.isLearner, joiner.state.fallback]).toEqual([0, false, undefined]);
    expect([...new Set(moves)].join(' ')).toMatch(
      /^add-learner manifest stop-kubeadm hand-over .*node .*promotion .*finish$/,
    );
  });

  test('a machine that has its Node pauses longer after each learner that it loses', async () => {
    const joiner = joinerWith({ hasNode: true });
    const { cluster } = joiner;
    const moves = await playUntil(
      joiner,
      () => cluster.removedByController === 5,
      () => cluster.runController(),
    );
    const pauses = moves
      .join()
      .split('add-learner')
      .slice(1, -1)
      .map((gap) => gap.split('pause').length);
    expect(pauses).toEqual([2, 4, 8, 8]);
  });
});

describe('a learner that is held up', () => {
  const hasStarted = (joiner) => () => joiner.cluster.ours?.name;

  test('by a cordon is withdrawn, and added again after the cordon', async () => {
    const joiner = joinerWith({ hasNode: true });
    await playUntil(joiner, hasStarted(joiner));
    joiner.cluster.isCordoned = true;
    const cordonedAt = joiner.time;
    await playUntil(joiner, () => !joiner.cluster.ours);
    expect((joiner.time - cordonedAt) / 1000).toBeCloseTo(25, -1);
    expect(await playUntil(joiner)).not.toContain('add-learner');
    joiner.cluster.isCordoned = false;
    expect((await playUntil(joiner)).at(-1)).toBe('finish');
  });

  test('by a Node that never registers is withdrawn after the longest stall, and not added again', async () => {
    const joiner = joinerWith();
    await playUntil(joiner, () => joiner.cluster.kubelet === 'registering');
    joiner.runKubelet = () => {};
    const moves = await playUntil(joiner);
    expect(moves.indexOf('begin-withdrawal')).toBeCloseTo(180, -1);
    expect([joiner.cluster.ours, moves.includes('add-learner')]).toEqual([undefined, false]);
  });

  test('by a cordon is withdrawn although a look now and then finds no quorum', async () => {
    const joiner = joinerWith({ hasNode: true });
    await playUntil(joiner, hasStarted(joiner));
    joiner.cluster.isCordoned = true;
    for (let count = 0; count < 30; count++) await joiner.look(0).then(() => round(joiner));
    expect(joiner.cluster.ours).toBeUndefined();
  });

  test('by a lost quorum is kept, however long that lasts', async () => {
    const joiner = joinerWith();
    await playUntil(joiner, hasStarted(joiner));
    for (let minute = 0; minute < 10; minute++) {
      expect(await joiner.look(0)).toEqual({ do: 'block', because: 'no-quorum' });
      joiner.passTime(60_000);
    }
    expect(await playUntil(joiner)).not.toContain('begin-withdrawal');
  });

  test.each([
    ['is cut off', { isCutOff: true, voterIndex: 1 }],
    ['lags', { isCutOff: false, voterIndex: 2 }],
    ['cannot be compared with a voter', { isCutOff: false, voterIndex: undefined }],
  ])('because it %s is not promoted', async (_, catchUp) => {
    const joiner = joinerWith({ hasNode: true });
    await playUntil(joiner, hasStarted(joiner));
    joiner.memory.voterIndex = undefined;
    expect(moveOf(joiner)).toMatchObject({ purpose: 'promotion' });
    expect(moveOf(joiner, { catchUp })).toMatchObject({ for: 'learner-to-catch-up' });
  });
});

describe('a healthy voter', () => {
  test.each([
    ['kubeadm that hangs', { bug: true }, /choose-fallback finish$/],
    [
      'kubeadm with learner mode off',
      { learnerMode: false },
      /^(?:(?!promotion).)* promote promotion (?!.*fallback).*finish$/,
    ],
    ['etcdadm', { installer: 'etcdadm' }, /^add-learner run-etcdadm .*promote finish$/],
  ])('is reached with %s', async (_, start, moves) => {
    expect((await playUntil(joinerWith(start))).join(' ')).toMatch(moves);
  });

  test('with the fallback off is not done until kubeadm agrees', async () => {
    const joiner = joinerWith({ bug: true, allowsFallback: false });
    expect((await playUntil(joiner)).at(-1)).toBe('kubeadm-to-end');
    joiner.kubeadm.end('failed');
    joiner.kubeadm.bug = false;
    expect((await playUntil(joiner)).join(' ')).toMatch(/^fail promotion .*finish$/);
  });

  test('is not done while it serves no linearizable read, or another member answers in its place', async () => {
    const joiner = joinerWith({ installer: 'etcdadm' });
    await playUntil(joiner);
    const { local } = joiner.observe();
    expect(moveOf(joiner).do).toBe('finish');
    expect(moveOf(joiner, { local: { ...local, servesReads: false } }).for).toBe('voter-to-serve');
    expect(moveOf(joiner, { local: { ...local, memberId: 'other' } }).for).toBe('voter-to-serve');
  });

  test('that someone has removed is not added again', async () => {
    const joiner = joinerWith();
    await playUntil(joiner);
    joiner.cluster.remove(joiner.cluster.ours.id);
    expect(moveOf(joiner)).toEqual({ do: 'fail', because: 'member-removed' });
  });
});

test.each([
  [{ reusedAddress: 'voter' }, { because: 'reused-address', member: { name: 'old' } }],
  [{ leftover: 'other-address' }, { because: 'address-changed', member: { name: 'moved' } }],
  [{ leftover: 'other-cluster' }, { because: 'foreign-etcd-data' }],
])('blocks at %o and names the cause', (start, block) => {
  for (const goal of ['check', 'join'])
    expect(moveOf(joinerWith(start), {}, goal)).toMatchObject({ do: 'block', ...block });
});

test('touches nothing while the data cannot be identified', () => {
  expect(moveOf(joinerWith(), { data: 'unreadable' })).toMatchObject({ do: 'block', because: 'foreign-etcd-data' });
});

test('moves old data out of the way of a voter that took the quorum with it', () => {
  const joiner = joinerWith({ voters: 1, leftover: 'removed-member' });
  joiner.cluster.add(peerUrl, false);
  expect(moveOf(joiner, {}, 'resume')).toEqual({ do: 'retire-data' });
});

test('starts a voter that took the quorum with it, if a manifest is left', () => {
  const joiner = joinerWith({ voters: 1 });
  joiner.cluster.add(peerUrl, false);
  expect(joiner.observe().list.linearizable).toBe(false);
  expect(moveOf(joiner, {}, 'resume')).toEqual({ do: 'block', because: 'cannot-start' });
  joiner.kubeadm.manifest = urlsOf(joiner.cluster.members);
  expect(moveOf(joiner, {}, 'resume')).toMatchObject({ do: 'hand-over' });
});
