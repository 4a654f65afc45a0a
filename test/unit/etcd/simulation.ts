// Carries decisions out on the model as the steps do, and holds each against the truth.
import fc from 'fast-check';
import { Cluster, peerUrl, urlsOf } from './model.ts';

function must(condition, violation) {
  if (!condition) throw new Error(violation);
}

class Joiner {
  mode = 'joining';
  /** Whether every request sent before giving up has had time to land. */
  settled = false;

  constructor(cluster, decisions) {
    this.cluster = cluster;
    this.decisions = decisions;
  }

  look(sight = 'fresh', fate = 'prompt') {
    const seen = this.cluster.observe(sight);
    const own = this.decisions.ownMember(seen);
    must(!this.cluster.foreign.has(own?.id), "another machine's member was taken for ours");
    if (this.mode === 'joining') return this.#join(seen, fate);
    return this.mode === 'withdrawing' ? this.#withdraw(seen, fate) : undefined;
  }

  #join(seen, fate) {
    const { cluster } = this;
    const { next, member } = this.decisions.decide(seen);
    const { data, ours } = cluster;
    must(next === 'stop' || !cluster.foreign.has(member?.id), "another machine's member was touched");
    const isDown = ours && data.memberId === ours.id && !cluster.manifest;
    // A list from before our member was added cannot show it, so such a look may pass.
    const knows = !seen.list || seen.list.members.some(({ id }) => id === ours?.id);
    must(!isDown || !knows || next === 'restart-member', 'our member was left down');
    if (next === 'add-learner') {
      must(!cluster.atOurAddress, 'a second member was asked for at our address');
      must(data === 'none', 'a learner was added over old data');
      cluster.send({ kind: 'add' }, fate);
    }
    if (next === 'retire-data') {
      must(data.clusterId === 'c1', "another cluster's data was moved");
      must(!cluster.member(data.memberId), "a listed member's data was moved");
      Object.assign(cluster, { manifest: undefined, running: undefined, data: 'none' });
    }
    if (next === 'start-member') cluster.manifest = urlsOf(seen.list.members);
    if (next === 'restart-member') cluster.manifest = cluster.peerUrls;
    if (next === 'promote') {
      must(cluster.running === member.id, 'a member that is not running was to be promoted');
      cluster.send({ kind: 'promote', id: member.id }, fate);
    }
    if (next === 'done') {
      const isHealthy = ours && !ours.isLearner && cluster.running === ours.id && cluster.hasQuorum;
      must(isHealthy, 'done without a healthy voter');
    }
    return next;
  }

  #withdraw(seen, fate) {
    const { cluster } = this;
    const { next, member } = this.decisions.decideWithdrawal(seen, seen.data !== 'none' && !this.settled);
    if (next === 'remove') {
      must(!cluster.foreign.has(member.id), "another machine's member was to be removed");
      cluster.send({ kind: 'remove', id: member.id }, fate);
    }
    if (next === 'keep-voter') this.mode = 'joining';
    if (next === 'nothing') {
      must(!cluster.ours, 'our member was stopped and left behind');
      Object.assign(cluster, { manifest: undefined, running: undefined });
      this.mode = 'failed';
    }
    return next;
  }

  passTime() {
    for (const request of this.cluster.inFlight.splice(0)) this.cluster.land(request);
    this.settled = true;
  }
}

const happenings = {
  etcdRuns: ({ cluster }) => cluster.runEtcd(),
  requestLands: ({ cluster }) => cluster.inFlight.length > 0 && cluster.land(cluster.inFlight.shift()),
  timePasses: (joiner) => joiner.passTime(),
  powerLoss: ({ cluster }) => Object.assign(cluster, { running: undefined }),
  podLost: ({ cluster }) => Object.assign(cluster, { running: undefined, manifest: undefined }),
  giveUp: (joiner) => joiner.mode === 'joining' && Object.assign(joiner, { mode: 'withdrawing', settled: false }),
  // The host waits longer before a restart than etcd holds a request.
  crash(joiner) {
    joiner.passTime();
    joiner.mode = 'joining';
  },
  clusterApiRemovesLearner({ cluster }) {
    if (cluster.hasQuorum && cluster.ours?.isLearner && !cluster.ours.name) cluster.remove(cluster.ours.id);
  },
  foreignLearnerComes({ cluster }) {
    if (!cluster.hasQuorum || cluster.members.some(({ isLearner }) => isLearner)) return;
    cluster.foreign.add(cluster.add('https://10.0.0.7:2380', true));
  },
  foreignLearnerGoes({ cluster }) {
    const learner = cluster.members.find(({ peerUrls }) => peerUrls[0] === 'https://10.0.0.7:2380');
    if (learner && cluster.hasQuorum) cluster.remove(learner.id);
  },
  kubeadmPromotes({ cluster, mode }) {
    if (mode === 'joining' && cluster.ours?.name) cluster.send({ kind: 'promote', id: cluster.ours.id }, 'late');
  },
  // kubeadm runs only once our learner has been listed, and adds a voter if that has gone since.
  kubeadmAddsVoter({ cluster, mode }) {
    happenings.clusterApiRemovesLearner({ cluster });
    const wasListed = cluster.history
      .flat()
      .some(({ id, peerUrls }) => peerUrls[0] === peerUrl && !cluster.foreign.has(id));
    if (mode === 'joining' && wasListed && cluster.hasQuorum && !cluster.atOurAddress) cluster.add(peerUrl, false);
  },
};

const often = (weight, arbitrary) => ({ weight, arbitrary });
const sight = fc.oneof(often(5, fc.constant('fresh')), often(1, fc.constant('silent')), often(2, fc.nat(4)));
// Replies are never read, so a lost one is the same as a prompt one.
const fate = fc.constantFrom('prompt', 'prompt', 'late', 'dropped');
const event = fc.oneof(
  often(5, fc.record({ sight, fate })),
  often(2, fc.constant('etcdRuns')),
  often(5, fc.constantFrom(...Object.keys(happenings))),
);
const rarely = (...values) => fc.oneof(often(5, fc.constant(undefined)), often(1, fc.constantFrom(...values)));

const stories = fc.record({
  voters: fc.constantFrom(1, 2, 3),
  reusedAddress: rarely('voter', 'learner'),
  leftover: rarely('removed-member', 'other-cluster', 'other-address'),
  // Moves without a fault, so that the faults strike at every stage of a join.
  headStart: fc.nat(7),
  events: fc.array(event, { maxLength: 40, size: 'max' }),
});

function play({ headStart, events, ...start }, decisions) {
  const joiner = new Joiner(new Cluster(start), decisions);
  for (let move = 0; move < headStart; move++) move % 2 ? joiner.cluster.runEtcd() : joiner.look();
  for (const event of events) {
    if (typeof event === 'string') happenings[event](joiner);
    else joiner.look(event.sight, event.fate);
  }
  return joiner;
}

/** The faults stop, and an operator clears away what belongs to other machines. */
function calm(joiner, isOver) {
  const { cluster } = joiner;
  for (let round = 0; round < 12; round++) {
    joiner.passTime();
    const inTheWay = cluster.members.filter(({ id, name }) => cluster.foreign.has(id) && !name.startsWith('node-'));
    for (const { id, isLearner } of inTheWay) if (cluster.hasQuorum || !isLearner) cluster.remove(id);
    if (cluster.data.clusterId === 'c2') cluster.data = 'none';
    cluster.runEtcd();
    if (isOver(joiner.look())) return true;
  }
  return false;
}

export const properties = {
  safety: (decisions) => fc.property(stories, (story) => void play(story, decisions)),
  joins: (decisions) =>
    fc.property(stories, (story) => {
      const joiner = play(story, decisions);
      happenings.crash(joiner);
      must(
        calm(joiner, (next) => next === 'done'),
        'the join never finished',
      );
    }),
  withdraws: (decisions) =>
    fc.property(stories, (story) => {
      const joiner = play(story, decisions);
      happenings.crash(joiner);
      happenings.giveUp(joiner);
      calm(joiner, () => joiner.mode !== 'withdrawing');
      must(joiner.mode !== 'withdrawing' && !joiner.cluster.ours?.isLearner, 'our learner was left behind');
    }),
};

export const parameters = { seed: 1, numRuns: 2000 };
