import fc from 'fast-check';
import { expect, test } from 'vitest';
import { activePeersIn } from '../../../../src/etcd/client/metrics.ts';
import { takeSurvey } from '../../../../src/etcd/client/survey.ts';
import { judgeEtcd } from '../../../../src/etcd/health/judge.ts';
import { learnerProblem, voterProblem } from '../../../../src/etcd/health/problems.ts';
import { memberNamed, statusOf } from './evidence.ts';

// A world says what is true of each member. The real survey asks it, and the oracle reads only the world.

/** By a member's true state: its answer to us, whether its process lives, and whether it has working connections. */
const states = {
  well: { answer: statusOf(), lives: true, isLinked: true },
  behind: { answer: statusOf({ index: 3 }), lives: true, isLinked: true },
  partitioned: { answer: statusOf({ index: 3, hasLeader: false }), lives: true },
  frozen: { answer: 'slow', lives: true },
  firewalled: { answer: 'unreachable', lives: true, isLinked: true },
  rejecting: { answer: 'refused', lives: true, isLinked: true },
  expired: { answer: 'certificate-dates', lives: true },
  unasked: { answer: undefined, lives: true },
  killed: { answer: 'refused' },
  off: { answer: 'unreachable' },
  deleted: { answer: 'timed-out', machine: 'gone' },
  displaced: { answer: { ...statusOf(), memberId: 'stranger' } },
};

const ids = [...'abcdef1'];
const rarely = fc.nat(7).map((roll) => roll === 7);
const anyState = fc.constantFrom(...Object.keys(states));
const members = fc.record({
  state: fc.oneof({ arbitrary: fc.constant('well'), weight: 2 }, anyState),
  isLearner: rarely,
  hidesMetrics: rarely,
  /** Members that it still counts as connected, though they are not. */
  remembers: fc.oneof({ arbitrary: fc.constant([]), weight: 5 }, fc.subarray(ids)),
});
const worlds = fc.record({
  all: fc
    .array(members, { minLength: 1, maxLength: 7, size: 'max' })
    .map((all) => all.map((one, at) => ({ ...one, id: ids[at] }))),
  isListStale: rarely,
  age: fc.oneof({ arbitrary: fc.nat(5000), weight: 5 }, fc.integer({ min: 16_000, max: 1e7 })),
});

const counts = (witness, other) => states[other.state].isLinked || witness.remembers.includes(other.id);

async function judge({ all, isListStale, age }) {
  const truthOf = ({ id }) => all.find((one) => one.id === id);
  const surveyor = {
    async status(member) {
      const { answer } = states[truthOf(member).state];
      return typeof answer === 'object' ? { memberId: member.id, ...answer } : answer;
    },
    async metrics(member) {
      const own = truthOf(member);
      const line = (other) =>
        `etcd_network_active_peers{Local="${own.id}",Remote="${other.id}"} ${counts(own, other) ? 1 : 0}`;
      const others = all.filter((other) => other !== own);
      return own.hidesMetrics ? '' : others.map(line).join('\n');
    },
  };
  const list = { members: all.map(({ id, isLearner }) => memberNamed(id, { isLearner })), linearizable: !isListStale };
  const machines = new Map(all.map(({ id, state }) => [id, states[state].machine]));
  return judgeEtcd({ ...(await takeSurvey(list, surveyor, 0)), installer: 'kubeadm', machines }, age);
}

const wellVoters = ({ all }) => all.filter(({ state, isLearner }) => state === 'well' && !isLearner);
const hasQuorum = (readers) =>
  2 * wellVoters(readers).length > readers.all.filter(({ isLearner }) => !isLearner).length;
const isCurrent = ({ isListStale, age }) => !isListStale && age <= 5000;
/** With nobody further on, a member cannot be seen to be behind. */
const isJudgeable = ({ all }) => all.some(({ state }) => state === 'well');

test('a removal never names a live member, and has a quorum, a second witness and fresh evidence', async () => {
  let removals = 0;
  const holds = async (readers) => {
    const health = await judge(readers);
    const advised = [voterProblem(health), learnerProblem(health)].flatMap((problem) => problem?.action ?? []);
    expect(advised).toEqual(advised.slice(0, 1).map(() => health.cure));
    if (!health.cure) return;
    removals++;
    const target = readers.all.find(({ id }) => id === health.cure.memberId);
    const rest = wellVoters(readers);
    const isLostByAll = rest.every((witness) => !witness.hidesMetrics && !counts(witness, target));
    expect(states[target.state].lives).toBeUndefined();
    expect([hasQuorum(readers), isCurrent(readers), isLostByAll || target.state === 'deleted']).toEqual([
      true,
      true,
      true,
    ]);
    expect(rest.map(({ id }) => `cp-${id}`)).toContain(health.cure.through.name);
  };
  await fc.assert(fc.asyncProperty(worlds.filter(isJudgeable), holds), { numRuns: 3000 });
  expect(removals).toBeGreaterThan(50);
});

test('a dead voter gets its cure once the others have noticed, if they have a quorum', async () => {
  const isDeadVoter = ({ state, isLearner }) => !states[state].lives && !isLearner;
  const curable = worlds
    .map(({ all }) => ({ all: all.map((one) => ({ ...one, remembers: [], hidesMetrics: false })), age: 5000 }))
    .filter((readers) => hasQuorum(readers) && readers.all.some(isDeadVoter));
  const holds = async (readers) => {
    const { id, action } = voterProblem(await judge(readers));
    expect(id).toBe('dead-voter');
    expect(readers.all.filter(isDeadVoter).map((dead) => dead.id)).toContain(action.memberId);
  };
  await fc.assert(fc.asyncProperty(curable, holds), { numRuns: 500 });
});

test('just the voters that are well count as healthy', async () => {
  const holds = async (readers) => {
    const { members, margin } = await judge(readers);
    const healthy = members.filter(({ standing }) => standing === 'healthy');
    expect(healthy.map(({ id }) => id)).toEqual(wellVoters(readers).map(({ id }) => id));
    expect(margin >= 0).toBe(hasQuorum(readers));
  };
  await fc.assert(fc.asyncProperty(worlds.filter(isJudgeable), holds), { numRuns: 500 });
});

test("metrics are a witness only if they are that member's", () => {
  const metrics = 'etcd_server_id{server_id="a"} 1\n';
  expect([activePeersIn(metrics, 'a'), activePeersIn(metrics, 'b'), activePeersIn('404', 'a')]).toEqual([
    [],
    undefined,
    undefined,
  ]);
});
