// Random stories of a join, with kubeadm, the Node, Cluster API and faults acting between the looks.
import fc from 'fast-check';
import { Joiner } from './joiner.ts';
import { must } from './model.ts';

const otherJoiner = 'https://10.0.0.7:2380';

const happenings = {
  etcdRuns: ({ cluster }) => cluster.runEtcd(),
  kubeadmRuns: ({ kubeadm }) => kubeadm.run(),
  kubeadmFails: ({ kubeadm }) => kubeadm.end('failed'),
  kubeletRuns: (joiner) => joiner.runKubelet(),
  controllerRuns: ({ cluster }) => cluster.runController(),
  requestLands: ({ cluster }) => cluster.inFlight.length > 0 && cluster.land(cluster.inFlight.shift()),
  secondsPass: (joiner) => joiner.passTime(3000),
  minutesPass: (joiner) => joiner.passTime(200_000),
  powerLoss: ({ cluster }) => Object.assign(cluster, { running: undefined }),
  podLost: ({ cluster }) => Object.assign(cluster, { running: undefined, manifest: undefined }),
  manifestsLost(joiner) {
    if (!joiner.cluster.ours?.isLearner || joiner.cluster.inFlight.length > 0) return;
    happenings.podLost(joiner);
    joiner.stored = undefined;
    joiner.kubeadm.manifest = undefined;
    happenings.crash(joiner);
  },
  attemptEnds: (joiner) => joiner.begin(joiner.goal),
  giveUp: (joiner) => joiner.goal === 'join' && joiner.begin('withdraw'),
  // The host waits longer before a restart than etcd holds a request.
  crash(joiner) {
    joiner.passTime(45_000);
    joiner.state.fallback = undefined;
    joiner.begin(joiner.installer === 'kubeadm' && joiner.state.member?.role !== 'none' ? 'resume' : 'join');
  },
  inputsChange(joiner) {
    joiner.begin(joiner.goal);
    joiner.state.hasOutdatedEtcd ||= joiner.kubeadm.manifest !== undefined;
  },
  cordon({ cluster, installer }) {
    cluster.isCordoned = installer === 'kubeadm' && cluster.kubelet === 'initialised' && !cluster.isCordoned;
  },
  operatorRemovesLearner: ({ cluster }) =>
    cluster.hasQuorum && cluster.ours?.isLearner && cluster.remove(cluster.ours.id),
  foreignLearnerComes: ({ cluster }) =>
    cluster.hasQuorum && !cluster.hasLearner && cluster.foreign.add(cluster.add(otherJoiner, true)),
  foreignLearnerGoes({ cluster }) {
    const learner = cluster.members.find(({ peerUrls }) => peerUrls[0] === otherJoiner);
    if (learner && cluster.hasQuorum) cluster.remove(learner.id);
  },
};

const often = (weight, arbitrary) => ({ weight, arbitrary });
const rarely = (...values) => fc.oneof(often(5, fc.constant(undefined)), often(1, fc.constantFrom(...values)));
const sight = fc.oneof(often(6, fc.constant('fresh')), often(1, fc.constant('silent')), often(2, fc.nat(4)));
const fate = fc.constantFrom('prompt', 'prompt', 'late', 'late', 'dropped', 'refused', 'unanswered');
const event = fc.oneof(
  often(8, fc.record({ sight, fate })),
  often(3, fc.constantFrom('etcdRuns', 'kubeadmRuns', 'kubeletRuns', 'secondsPass')),
  often(4, fc.constantFrom(...Object.keys(happenings))),
);

const stories = fc.record({
  voters: fc.constantFrom(1, 2, 3),
  reusedAddress: rarely('voter', 'learner'),
  leftover: rarely('removed-member', 'other-cluster', 'other-address'),
  installer: rarely('etcdadm'),
  hasNode: rarely(true),
  learnerMode: rarely(false),
  bug: rarely(true),
  // Rounds without a fault, so that the faults strike at every stage of a join.
  headStart: fc.nat(12),
  // Chance alone rarely gives up in the instant between a promotion being sent and landing.
  givesUpAtPromotion: rarely(true),
  events: fc.array(event, { maxLength: 40, size: 'max' }),
});

/** A look, after which everyone else makes one move and a second passes. */
export async function round(joiner) {
  const move = await joiner.look();
  for (const name of ['kubeadmRuns', 'etcdRuns', 'kubeletRuns', 'requestLands']) happenings[name](joiner);
  joiner.passTime(1000);
  return move;
}

async function play(decide, { headStart, givesUpAtPromotion, events, ...start }) {
  const joiner = new Joiner(decide, start);
  for (let count = 0; count < headStart; count++) await round(joiner);
  if (givesUpAtPromotion && joiner.cluster.running && joiner.cluster.kubelet === 'initialised') {
    await joiner.look();
    for (let move = 0; move < 2; move++) joiner.kubeadm.run();
    happenings.giveUp(joiner);
  }
  for (const event of events) {
    if (typeof event === 'string') happenings[event](joiner);
    else await joiner.look(event.sight, event.fate);
  }
  return joiner;
}

/** The faults stop, and an operator clears away what belongs to other machines. */
async function calm(joiner, isOver) {
  const { cluster } = joiner;
  for (let count = 0; count < 90 && !isOver(); count++) {
    const inTheWay = cluster.members.filter(({ id, name }) => cluster.foreign.has(id) && !name.startsWith('node-'));
    for (const { id, isLearner } of inTheWay) if (cluster.hasQuorum || !isLearner) cluster.remove(id);
    if (cluster.data.clusterId === 'c2') cluster.data = 'none';
    await round(joiner);
  }
}

/** A voter that took the quorum with it before any manifest listed it is the one documented dead end. */
const isBeyondRescue = ({ cluster, kubeadm, stored }) => !cluster.hasQuorum && !kubeadm.manifest && !stored;

export const properties = {
  safety: (decide) => fc.asyncProperty(stories, async (story) => void (await play(decide, story))),
  joins: (decide) =>
    fc.asyncProperty(stories, async (story) => {
      const joiner = await play(decide, story);
      joiner.cluster.isCordoned = false;
      happenings.crash(joiner);
      await calm(joiner, () => !joiner.goal);
      const hasJoined = !joiner.goal && joiner.cluster.ours?.isLearner === false;
      must(hasJoined || isBeyondRescue(joiner), 'the join never finished');
    }),
  withdraws: (decide) =>
    fc.asyncProperty(stories, async (story) => {
      const joiner = await play(decide, story);
      joiner.begin('withdraw');
      await calm(joiner, () => joiner.goal !== 'withdraw');
      must(joiner.goal !== 'withdraw' && !joiner.cluster.ours?.isLearner, 'our learner was left behind');
    }),
};

export const parameters = {
  seed: Number(process.env.SIMULATION_SEED ?? 1),
  numRuns: Number(process.env.SIMULATION_RUNS ?? 2000),
};
