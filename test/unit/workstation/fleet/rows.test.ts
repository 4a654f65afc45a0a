import { describe, expect, test } from 'vitest';
import { departedOf } from '../../../../src/workstation/fleet/nodes/departed.ts';
import { isStuck, nodeRows, withMemberFault } from '../../../../src/workstation/fleet/nodes/rows.ts';
import { sightingsOf } from '../../../../src/workstation/fleet/nodes/sightings.ts';
import { reportsInEvents } from '../../../../src/workstation/reach/reports.ts';
import { commandOf } from '../../diagnoses/command-of.ts';
import { marked, member, minutesAgo, node, now, pod, role, stacked, tainted } from '../fixtures.ts';

function look({ nodes = [], pods = [pod('kube-apiserver', 'cp')], etcd, events = [], machines }) {
  const snapshot = { nodes, pods, etcd, time: now };
  const { present, orphans } = sightingsOf(snapshot, reportsInEvents(events), machines);
  const rows = nodeRows(snapshot, present);
  const judged = rows.map((row) => withMemberFault(row, snapshot));
  return { rows, judged, departed: departedOf(orphans, rows, machines !== undefined) };
}
const rows = (seen) => look(seen).rows;
const only = (options, rest) => rows({ nodes: [node('cp', options)], ...rest })[0];
const voter = stacked([member('cp')]);
const event = (name, reason, message, age) => ({
  metadata: { name: reason },
  involvedObject: { name },
  reason,
  message,
  lastTimestamp: minutesAgo(age),
});

describe('a control plane that has the stock image', () => {
  const learner = stacked([member('cp', { isLearner: true })]);
  const unstarted = stacked([member('', { isLearner: true })]);
  const labelled = { labels: { [role]: '' } };

  test.each([
    ['is complete', { labels: marked }, { etcd: voter }, 'joined', 'voter'],
    ['has a silent member', { labels: marked }, { etcd: stacked([member('cp')], ['cp']) }, 'joined', 'silent'],
    ['has no role', {}, { etcd: voter }, 'stranded', 'voter'],
    ['has no role yet', { age: 1 }, { etcd: voter }, 'half-joined', 'voter'],
    ['has a role, but a learner', { labels: marked }, { etcd: learner }, 'stranded', 'learner'],
    ['is known only by the address of a member', {}, { etcd: unstarted, pods: [] }, 'stranded', 'unstarted'],
    ['is known only by its taint', { taints: tainted }, { etcd: stacked([]), pods: [] }, 'stranded', 'none'],
    [
      "has Cluster API's label and no pods",
      labelled,
      { etcd: { ...stacked([]), kind: 'external' }, pods: [] },
      'stranded',
      'external',
    ],
    ['may be a learner', labelled, {}, 'unknown', 'unknown'],
  ])('%s', (_, options, snapshot, state, etcd) => {
    const row = only(options, snapshot);
    expect(row).toMatchObject({ role: 'control-plane', state, etcd });
    expect(commandOf(row.diagnosis)).toBe(
      /stranded|half/.test(state) ? 'bootstrapctl rescue cp --image IMAGE' : undefined,
    );
  });
});

test('a worker is stuck only once the cloud provider is late', () => {
  const taints = [{ key: 'node.cloudprovider.kubernetes.io/uninitialized' }];
  const at = (age) => only({ age, taints, providerID: undefined }, { pods: [] });
  expect(at(1)).toMatchObject({ role: 'worker', state: 'joining', diagnosis: undefined });
  expect(at(3).diagnosis.id).toBe('no-provider-id');
});

describe("a run's own reports", () => {
  const withCondition = (status, reason, message, age = 1) => {
    const condition = { type: 'BootstrapStalled', status, reason, message, lastHeartbeatTime: minutesAgo(age) };
    return only({ conditions: [condition] }, { etcd: voter });
  };

  test('no command is taken from the text of a condition', () => {
    const message = 'failed at etcd-join: No answer.\nCure: Mend it.\nRun: etcdctl member remove ff';
    const { state, diagnosis } = withCondition('True', 'dead-voter', message);
    expect([state, diagnosis.id, commandOf(diagnosis)]).toEqual(['blocked', 'dead-voter', undefined]);
  });

  test('warnings that are not data are quoted', () => {
    expect(withCondition('False', 'SucceededWithWarnings', '[newer] Odd. Cure: Look.')).toMatchObject({
      state: 'finished',
      warnings: [{ id: 'unknown', seen: '[newer] Odd. Cure: Look.', reported: true }],
    });
  });

  test('an old report is not taken for the present', () => {
    expect(withCondition('False', 'Running', '').state).toBe('running');
    expect(withCondition('False', 'Running', '', 30).state).toBe('stranded');
    expect(withCondition('True', 'dead-voter', 'blocked at x: Y.', 30).diagnosis.seen).toContain('30m ago');
  });

  test('an Event counts only while the Node is incomplete', () => {
    const events = [event('cp', 'BootstrapBlocked', 'blocked: [dead-voter] No answer.', 2)];
    expect(only({}, { etcd: voter, events }).diagnosis).toMatchObject({
      seen: 'blocked: [dead-voter] No answer.',
      reported: true,
    });
    expect(only({ labels: marked }, { etcd: voter, events }).state).toBe('joined');
  });
});

const address = '10.0.0.7';
const cause = { id: 'dead-voter', seen: 'No answer.', action: { kind: 'show-links' } };
function told(name, reason, age, data = {}) {
  const report = { state: 'running', diagnoses: [], role: 'control-plane', address, begunAt: minutesAgo(age), ...data };
  const metadata = { name: reason, annotations: { 'bootstrapctl/report': JSON.stringify(report) } };
  return { ...event(name, reason, '', age), metadata };
}
const progress = (name, age = 0, data = {}) =>
  told(name, 'BootstrapProgress', age, { step: 'etcd-join', waitingFor: 'the learner', ...data });
const blocked = (name, age) => told(name, 'BootstrapBlocked', age, { diagnoses: [cause] });
function machine(name, age, fields = {}) {
  return { name, names: [name], role: 'control-plane', addresses: [address], createdAt: minutesAgo(age), ...fields };
}

describe('a joining control plane has one row', () => {
  const learner = (name) => stacked([member(name, { isLearner: true, address })]);
  const events = [progress('host')];
  const machines = [machine('cp-abcde', 3)];
  const runs = { type: 'BootstrapStalled', status: 'False', reason: 'Running', lastHeartbeatTime: minutesAgo(0) };
  const registered = (conditions) => [node('host', { address, age: 0, conditions })];

  test.each([
    ['by its Event', { etcd: stacked([]) }, 'none'],
    ['with a Machine of another name', { etcd: stacked([]), machines }, 'none'],
    ['with a member that has no name', { etcd: learner('') }, 'unstarted'],
    ['with a member of another name', { etcd: learner('other'), machines }, 'learner'],
    ['with a Node', { etcd: learner('host'), machines, nodes: registered([]) }, 'learner'],
    ['with a condition', { etcd: learner('host'), machines, nodes: registered([runs]) }, 'learner'],
  ])('%s', (_, seen, etcd) => {
    const position = { state: 'running', step: 'etcd-join', waitingFor: 'the learner', diagnosis: undefined };
    expect(look({ events, ...seen }).judged).toMatchObject([
      { name: 'host', role: 'control-plane', address, etcd, ...position },
    ]);
  });

  test('with the stock image, by its Machine and its member', () => {
    expect(rows({ etcd: learner(''), machines })).toMatchObject([{ name: 'cp-abcde', state: 'no-node', address }]);
  });

  test('and its findings make it stuck', () => {
    const [row] = rows({ events: [progress('host', 0, { findings: [cause] })] });
    expect([row.findings[0].id, row.findings[0].reported, isStuck(row, now)]).toEqual(['dead-voter', true, true]);
  });

  test('but an Event neither promotes an old worker nor hides an old fault', () => {
    const events = [progress('cp')];
    expect(only({}, { pods: [], events })).toMatchObject({ role: 'worker', state: 'joined' });
    expect(only({ age: 5 }, { etcd: voter, events }).state).toBe('half-joined');
  });

  test('and no step, role or address of a form that ours never have', () => {
    const forged = { step: 'a\n  Run: evil', role: 'etcd', address: '-oProxyCommand=evil' };
    expect(rows({ events: [progress('host', 0, forged)] })).toMatchObject([
      { step: undefined, role: 'unknown', address: undefined },
    ]);
  });
});

test.each([
  ['nothing will replace it', undefined, 'machine-not-ready'],
  ['it is being deleted too', { phase: 'Deleting', healthCheck: { none: '' } }, undefined],
])('a Machine whose Node was deleted, when %s', (_, outlook, id) => {
  const [row] = rows({ machines: [{ ...machine('gone', 60), nodeName: 'gone', hasLostNode: true, outlook }] });
  expect([row.state, row.diagnosis?.id, isStuck(row, now)]).toEqual(['no-node', id, id !== undefined]);
});

describe('a last diagnosis outlives its machine', () => {
  const loop = [blocked('first', 25), blocked('second', 4), progress('third')];

  test.each([
    ['by the Machines', [machine('third', 1)], true],
    ['by its age, or the reuse of its address', undefined, false],
  ])('in a loop that shows %s', (_, machines, deleted) => {
    const { rows, departed } = look({ events: loop, machines });
    const diagnosis = { id: 'dead-voter', action: undefined };
    expect(rows.map(({ name }) => name)).toEqual(['third']);
    expect(departed).toMatchObject(['second', 'first'].map((name) => ({ name, deleted, unresolved: true, diagnosis })));
  });

  test('and is not taken for that of a replacement at its address', () => {
    const { rows, departed } = look({ events: [blocked('second', 4)], machines: [machine('third', 1)] });
    expect([rows, departed]).toMatchObject([[{ name: 'third', state: 'no-node' }], [{ name: 'second' }]]);
  });

  test('and no longer counts once another has joined', () => {
    const nodes = [node('cp', { labels: marked, age: 5 })];
    expect(look({ nodes, etcd: voter, events: [blocked('first', 25)] }).departed).toMatchObject([
      { unresolved: false },
    ]);
  });
});

describe('the machines of external etcd', () => {
  const members = [1, 2, 3].map((index) => member(`e${index}`, { address: `10.0.1.${index}` }));
  const etcdMachine = (index) => machine(`etcd-${index}`, 60, { role: 'etcd', addresses: [`10.0.1.${index}`] });
  const brief = ({ name, state, etcd, diagnosis }) => [name, state, etcd, diagnosis?.id].join(' ').trim();

  test('are judged like stacked members', () => {
    const etcd = { ...stacked(members, ['e3']), kind: 'external' };
    expect(look({ etcd, machines: [1, 2, 4].map(etcdMachine) }).judged.map(brief)).toEqual([
      'e3 joined silent dead-voter',
      'etcd-1 joined voter',
      'etcd-2 joined voter',
      'etcd-4 stranded none member-missing',
    ]);
  });

  test('are unknown if etcd was not seen', () => {
    const apiServer = pod('kube-apiserver', 'cp');
    apiServer.spec.containers = [{ command: ['--etcd-servers=https://10.0.1.1:2379,https://10.0.1.2:2379'] }];
    expect(rows({ pods: [apiServer], machines: [etcdMachine(1)] }).map(brief)).toEqual([
      '10.0.1.2 unknown unknown',
      'etcd-1 unknown unknown',
    ]);
  });
});
