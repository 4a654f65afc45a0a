import { beforeEach, describe, expect, test, vi } from 'vitest';
import { diagnose } from '../../../../src/diagnoses/diagnosis.ts';
import { leftAfter } from '../../../../src/workstation/operations/repair/left.ts';
import { planRepair } from '../../../../src/workstation/operations/repair/plan.ts';
import { operate } from '../../../../src/workstation/operations/runner/operate.ts';
import { FakeEtcd } from '../../fakes/etcd.ts';
import { node } from '../fixtures.ts';

let etcd = new FakeEtcd();
let world = {};

vi.mock('../../../../src/workstation/operations/backup/take.ts', () => ({
  async takeBackup() {
    world.duringBackup?.();
    return { from: String(etcd.log.push('backup')) };
  },
}));
vi.mock('../../../../src/workstation/operations/site/subject.ts', () => ({
  askApi: async ({ answer }) => answer(),
}));

vi.mock('../../../../src/workstation/operations/controllers/objects.ts', async (original) => ({
  ...(await original()),
  onManager: (_manager, _signal, use) => use({}),
  findUnpaused: async () => (world.isPaused ? [] : [{ kind: 'EtcdadmCluster', namespace: 'eksa', name: 'prod-etcd' }]),
  async setPaused(_management, _object, paused) {
    world.isPaused = paused;
    etcd.log.push(paused ? 'pause' : 'resume');
  },
}));
vi.mock('../../../../src/workstation/reach/cluster-api.ts', async (original) => ({
  ...(await original()),
  listClusters: async () => [],
}));

const at = (number) => `10.0.0.${number}`;
const noSpace = 'memberID:2 alarm:NOSPACE ';

/** Adds the calls of maintenance. `log` has each change, with the last number of the address that it was sent to. */
class MaintainedEtcd extends FakeEtcd {
  log = [];
  liveBytes = 1e6;

  answer(url, sent) {
    const call = url.pathname.split('/').at(-1);
    const ok = (body = {}) => ({ status: 200, body: JSON.stringify(body) });
    if (call === 'status') return ok({ ...JSON.parse(super.answer(url, sent).body), dbSizeInUse: this.liveBytes });
    if (sent?.action === 'GET') return ok({ alarms: [{ memberID: '2', alarm: 'NOSPACE' }] });
    if (call === 'remove') this.log.push(`remove ${sent.ID}`);
    if (!['compaction', 'defragment', 'alarm', 'put', 'deleterange'].includes(call)) return super.answer(url, sent);
    this.log.push(`${call} ${url.hostname.split('.')[3]}`);
    if (call === 'defragment') this.dbSize = this.liveBytes;
    if (call === 'alarm') this.errors = [];
    const refusal = world.after?.(call);
    return refusal ? { status: 400, body: JSON.stringify({ message: refusal }) } : ok();
  }
}

const machine = (
  number,
  { name = `at-${at(number)}`, hasNode = true, hasAddress = true, role = 'control-plane' } = {},
) => ({
  metadata: { name, labels: { [`cluster.x-k8s.io/${role}`]: '' } },
  status: {
    nodeRef: hasNode ? { name } : undefined,
    addresses: hasAddress ? [{ type: 'ExternalIP', address: at(number) }] : [],
  },
});

function nodeAt(number, ready = 'True') {
  const made = node(`at-${at(number)}`, { address: at(number) });
  return { ...made, status: { ...made.status, conditions: [{ type: 'Ready', status: ready }] } };
}

function siteMachine(number, name = `at-${at(number)}`) {
  const request = async ({ url, body }) => {
    world.onRequest?.(url);
    return etcd.answer(new URL(url), body);
  };
  const host = {
    ...{ name, hostname: name, address: at(number) },
    relay: (_files, signal, use) => use({ network: { request }, signal }, { write: request }),
    async script(script, _args, { input }) {
      if (input) world.entry = JSON.parse(input);
      if (script.includes('/registry/')) return world.searchDatabase?.() ?? '';
      return script.startsWith('df') ? String(world.freeBytes) : '';
    },
  };
  const urls = { peerUrl: `https://${at(number)}:2380`, clientUrl: `https://${at(number)}:2379` };
  return { host, etcd: { ...urls, name, installer: world.installer, dataDir: '/var/lib/etcd' } };
}

function plan(...words) {
  const manager = { target: { server: 'mgmt', answer: () => () => ({ machines: world.machines }) }, inventory: {} };
  const subject = { target: { answer: () => world.nodes }, nodes: world.nodes, manager: world.machines && manager };
  const site = { subject, machines: world.reached.map((one) => siteMachine(...[one].flat())), absent: world.absent };
  return planRepair(site, world.entry?.outcome ? undefined : world.entry, {
    remove: words,
    pause: world.pause,
    access: { signal: world.interrupt.signal },
  });
}

const ignore = () => {};
const operator = { consent: 'given', show: ignore, onStep: ignore, progress: ignore, warn: ignore };
const run = (...words) =>
  operate(async (use) => use(await plan(...words)), { ...operator, signal: world.interrupt.signal });

async function planned(...words) {
  const { steps, decision } = await plan(...words);
  return [...steps.map(({ name }) => name), ...decision.left.map(({ id }) => `left ${id}`)].join(', ');
}

function addDead(number, options) {
  etcd.add(at(number), options);
  etcd.troubles[at(number)] = 'down';
}

const unstartedLearner = { name: '', isLearner: true };

beforeEach(() => {
  etcd = new MaintainedEtcd();
  const three = [1, 2, 3];
  for (const number of three) etcd.add(at(number));
  world = {
    installer: 'kubeadm',
    reached: [...three],
    absent: [],
    freeBytes: 1e10,
    pause: true,
    interrupt: new AbortController(),
  };
  Object.assign(world, { nodes: three.map((one) => nodeAt(one)), machines: three.map((one) => machine(one)) });
  return () => vi.restoreAllMocks();
});

test('a healthy cluster needs nothing, and gets no journal', async () => {
  expect([(await run()).outcome, etcd.log, world.entry]).toEqual(['nothing-to-do', [], undefined]);
});

describe('a learner', () => {
  const kept = 'left foreign-learner';
  const removed = 'remove-4, verify';

  test.each([
    ['that no machine owns', removed, () => {}],
    ['while the API is down', removed, () => Object.assign(world, { nodes: undefined, machines: undefined })],
    ['whose Node reports', kept, () => world.nodes.push(nodeAt(4))],
    ['whose Node is silent', kept, () => world.nodes.push(nodeAt(4, 'Unknown'))],
    ['whose Machine has no Node yet', kept, () => world.machines.push(machine(4, { hasNode: false }))],
    ['whose machine only SSH finds', kept, () => world.reached.push(4)],
    ['that is in the way of another Machine', removed, () => world.machines.push(machine(5, { hasNode: false }))],
  ])('%s: %s', async (_about, expected, arrange) => {
    addDead(4, unstartedLearner);
    arrange();
    expect(await planned()).toBe(expected);
  });

  test('is not removed while its machine is up, even if it is named', async () => {
    addDead(4, unstartedLearner);
    world.reached.push(4);
    await expect(plan('4')).rejects.toThrow(/member-not-removable.*its machine is up/);
  });

  test("is removed if its address is another machine's now", async () => {
    addDead(4, { isLearner: true });
    world.reached.push([4, 'newcomer']);
    expect(await planned()).toBe(removed);
  });

  test('whose machine has moved to another address is removed if it is named', async () => {
    addDead(4, { isLearner: true });
    world.nodes.push(nodeAt(4));
    expect([await planned(), await planned('4')]).toEqual([kept, removed]);
  });
});

describe('a dead voter', () => {
  const kept = 'left dead-voter';
  const removed = 'snapshot, remove-4, verify';
  const ofEtcd = (number, more) => machine(number, { role: 'etcd-cluster', hasNode: false, ...more });
  const external = (machines) => Object.assign(world, { installer: 'etcdadm', machines });

  beforeEach(() => addDead(4));

  test.each([
    ['whose Machine and Node are gone', removed, () => {}],
    ['whose replacement has no Node yet', removed, () => world.machines.push(machine(5, { hasNode: false }))],
    ['whose Node exists', kept, () => world.nodes.push(nodeAt(4, 'Unknown'))],
    ['whose Machine exists', kept, () => world.machines.push(machine(4, { hasAddress: false }))],
    ['of a cluster whose Machines are not seen', kept, () => Object.assign(world, { machines: undefined })],
    ['of a cluster that has no Machines', kept, () => Object.assign(world, { machines: [] })],
    ['of a cluster whose Nodes are not seen', kept, () => Object.assign(world, { nodes: undefined })],
    ['of external etcd, whose Machine is gone', removed, () => external([1, 2, 3, 5].map((one) => ofEtcd(one)))],
    ['of external etcd, whose Machine exists', kept, () => external([1, 2, 3, 4].map((one) => ofEtcd(one)))],
    [
      'of external etcd, whose Machine may have another name and address',
      kept,
      () => external([1, 2, 3, 5].map((one) => ofEtcd(one, { name: `etcd-${one}` }))),
    ],
  ])('%s: %s', async (_about, expected, arrange) => {
    arrange();
    expect([await planned(), await planned('4')]).toEqual([expected, removed]);
  });

  test.each(['4', at(4), `at-${at(4)}`])('is named by %s, and removed after a backup', async (word) => {
    world.machines = undefined;
    expect([(await run(word)).outcome, etcd.log]).toEqual(['succeeded', ['backup', 'remove 4']]);
    expect(world.entry).toMatchObject({
      outcome: 'succeeded',
      facts: { snapshot: expect.stringContaining('before-') },
    });
    await expect(plan(word)).rejects.toThrow('no-such-member');
  });

  test.each(['firewalled', 'slow', 'cut-off', undefined])('is alive if it is %s', async (trouble) => {
    etcd.troubles[at(4)] = trouble;
    await expect(plan('4')).rejects.toThrow('member-not-removable');
    expect((await plan()).steps).toEqual([]);
  });

  test('stays if the healthy voters are no quorum', async () => {
    etcd.troubles[at(3)] = 'slow';
    await expect(plan('4')).rejects.toThrow(/member-not-removable.*quorum/);
    Object.assign(etcd, { hasQuorum: false, hasLeader: false });
    await expect(plan()).rejects.toThrow('etcd-no-quorum');
  });

  test('stays if too few machines can be locked', async () => {
    world.reached = [1, 2];
    await expect(plan()).rejects.toThrow('machine-unaccounted');
  });

  test.each([
    ['it', () => delete etcd.troubles[at(4)]],
    ['its Machine', () => world.machines.push(machine(4))],
  ])('stays if %s comes back during the backup', async (_about, comeBack) => {
    world.duringBackup = comeBack;
    expect([(await run()).problem.id, etcd.log]).toEqual(['member-not-removable', ['backup']]);
  });

  test('stays if the backup fails', async () => {
    world.duringBackup = () => expect.unreachable('The disk is full.');
    expect([(await run()).outcome, etcd.log]).toEqual(['undone', []]);
  });

  test('is judged again if the evidence ages on the way to the removal', async () => {
    const clock = performance.now.bind(performance);
    let lists = 0;
    world.duringBackup = () => {
      // A look lists the members twice, and the removal once more.
      world.onRequest = (url) => {
        if (!url.endsWith('/list') || ++lists !== 3) return;
        vi.spyOn(performance, 'now').mockImplementation(() => clock() + 16_000);
        delete etcd.troubles[at(4)];
      };
    };
    expect([(await run()).problem.id, etcd.log]).toEqual(['member-not-removable', ['backup']]);
  });

  test('may be gone already when the same command finishes the repair', async () => {
    await run('4');
    delete world.entry.outcome;
    expect(await planned('4')).toBe('verify');
  });
});

describe('a NOSPACE alarm', () => {
  const calls = (name) => etcd.log.filter((line) => line.startsWith(name)).map((line) => line.split(' ')[1]);

  beforeEach(() => void Object.assign(etcd, { errors: [noSpace], dbSize: 3e9 }));

  test('ends after each member has compacted and defragmented, with the leader last', async () => {
    expect([(await run()).outcome, etcd.log.join(', ')]).toEqual([
      'succeeded',
      'compaction 1, compaction 2, compaction 3, defragment 2, defragment 3, defragment 1, alarm 1, ' +
        'put 1, deleterange 1, put 2, deleterange 2, put 3, deleterange 3',
    ]);
  });

  test('has the new leader last, if the leader changes', async () => {
    world.after = (call) => void (call === 'defragment' && etcd.members.sort((a, b) => b.ID - a.ID));
    await run();
    expect(calls('defragment')).toEqual(['2', '1', '3']);
  });

  test('waits until the member before is well again', async () => {
    world.after = (call) => {
      if (call !== 'defragment' || calls(call).length > 1) return;
      etcd.troubles[at(2)] = 'cut-off';
      setTimeout(() => delete etcd.troubles[at(2)] && etcd.log.push('defragment well'), 50);
    };
    await run();
    expect(calls('defragment')).toEqual(['2', 'well', '3', '1']);
  });

  test.each([
    ['a member joins', 'left foreign-learner, ', () => etcd.add(at(4), { isLearner: true })],
    ['a member is slow', 'left voter-slow, ', () => Object.assign(etcd.troubles, { [at(3)]: 'slow' })],
    ['a machine is not reached', '', () => world.reached.pop()],
  ])('stays while %s', async (_about, cause, arrange) => {
    arrange();
    expect(await planned()).toBe(`${cause}left etcd-no-space`);
  });

  test('stays beside a CORRUPT alarm', async () => {
    etcd.errors.push('memberID:3 alarm:CORRUPT ');
    expect(await planned()).toBe('left etcd-corrupt');
  });

  test('is ended once a dead member is out of the way', async () => {
    addDead(4, unstartedLearner);
    expect(await planned()).toBe('remove-4, compact, defragment, disarm, prove-write, verify');
  });

  test('stays if a disk has no room for the second copy', async () => {
    Object.assign(etcd, { liveBytes: 1e9 });
    world.freeBytes = 1e9;
    expect([(await run()).problem.id, calls('defragment')]).toEqual(['etcd-no-room-to-defragment', []]);
  });

  test('stays if the live data is over the quota, and ends once some is deleted', async () => {
    etcd.liveBytes = 2.5e9;
    expect([(await run()).problem.id, etcd.errors]).toEqual(['etcd-over-quota', [noSpace]]);
    const { id } = world.entry;
    etcd.liveBytes = 1e9;
    expect([(await run()).outcome, etcd.errors, world.entry.id]).toEqual(['succeeded', [], id]);
  });

  test('has not ended unless a write works', async () => {
    world.after = (call) => call === 'put' && 'etcdserver: mvcc: database space exceeded';
    expect((await run()).problem.id).toBe('etcd-over-quota');
    expect(await planned()).toBe('prove-write, verify');
  });

  describe('in external etcd, whose controller replaces a silent member,', () => {
    const pauses = () => etcd.log.filter((line) => line === 'pause' || line === 'resume');

    beforeEach(() => void Object.assign(world, { installer: 'etcdadm', searchDatabase: vi.fn(() => 'another') }));

    test('is ended while the controllers are paused', async () => {
      expect([(await run()).outcome, etcd.log[0], etcd.log.at(-1)]).toEqual(['succeeded', 'pause', 'resume']);
      expect(world.searchDatabase).not.toHaveBeenCalled();
    });

    test('leaves no pause behind a failure, whose cure may be a rollout', async () => {
      etcd.liveBytes = 2.5e9;
      expect([(await run()).outcome, pauses()]).toEqual(['unfinished', ['pause', 'resume']]);
    });

    test('keeps the pause after Ctrl-C, until the same command has finished', async () => {
      world.after = (call) => void (call === 'defragment' && world.interrupt.abort());
      expect([(await run()).outcome, pauses()]).toEqual(['unfinished', ['pause']]);
      Object.assign(world, { after: undefined, interrupt: new AbortController() });
      expect([(await run()).outcome, pauses()]).toEqual(['succeeded', ['pause', 'resume']]);
    });

    test("does not end an operator's pause", async () => {
      world.isPaused = true;
      expect([(await run()).outcome, pauses()]).toEqual(['succeeded', []]);
    });

    test('needs the management cluster, or --no-pause', async () => {
      world.machines = undefined;
      await expect(plan()).rejects.toThrow('controllers-not-paused');
      world.pause = false;
      expect([(await run()).outcome, pauses()]).toEqual(['succeeded', []]);
    });
  });
});

test.each(['restore', 'recover'])('an open %s is left alone', async (operation) => {
  world.entry = { operation, began: {}, done: [] };
  await expect(plan()).rejects.toThrow('operation-unfinished');
});

test("preflight's problems are left, unless the plan ends them", () => {
  const problem = (name, id, seen = '') => ({ name, result: 'problem', diagnosis: diagnose(id, seen) });
  const checks = [
    problem('joins', 'half-joined'),
    problem('etcd-voters', 'dead-voter'),
    problem('etcd-nodes', 'orphaned-member', 'Voter 8e9e05c5 has no Node.'),
    problem('etcd-size', 'etcd-near-quota'),
    { name: 'paused', result: 'unknown' },
    { name: 'connection', result: 'unknown', cause: diagnose('cluster-unreachable', '') },
  ];
  const { left, unchecked } = leftAfter({ removals: [{ id: '8e9e05c5' }], freesSpace: true, left: [] }, { checks });
  expect([left.map(({ id }) => id), unchecked]).toEqual([['half-joined', 'cluster-unreachable'], ['paused']]);
});

test('a controller that is restarting after an alarm is no reason to replace its machine', () => {
  const checks = [{ name: 'control-planes', result: 'problem', diagnosis: diagnose('control-plane-unhealthy', '') }];
  const cureIf = (hadAlarm) => leftAfter({ removals: [], left: [] }, { checks }, hadAlarm).left[0].cure;
  expect([cureIf(true), cureIf(false)]).toEqual([
    expect.stringContaining('Replace no machine'),
    checks[0].diagnosis.cure,
  ]);
});
