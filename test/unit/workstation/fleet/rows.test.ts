import { describe, expect, test } from 'vitest';
import { nodeRows } from '../../../../src/workstation/fleet/nodes/rows.ts';
import { reportsInEvents } from '../../../../src/workstation/reach/reports.ts';
import { commandOf } from '../../diagnoses/command-of.ts';
import { marked, member, minutesAgo, node, now, pod, role, stacked, tainted } from '../fixtures.ts';

const rows = ({ nodes = [], pods = [pod('kube-apiserver', 'cp')], etcd, events = [], machines }) =>
  nodeRows({ nodes, pods, etcd, time: now }, reportsInEvents(events), machines);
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
    ["has Cluster API's label and no pods", labelled, { etcd: { kind: 'external' }, pods: [] }, 'stranded', 'external'],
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

  test('a machine without a Node is listed by its latest Event, its member or its Machine', () => {
    const blocked = (name, age) => event(name, 'BootstrapBlocked', 'blocked: [dead-voter] No.', age);
    const events = [
      event('freed', 'BootstrapUnblocked', '', 1),
      blocked('freed', 2),
      blocked('old', 20),
      blocked('a', 1),
    ];
    const etcd = stacked([member('b', { isLearner: true })]);
    const found = rows({ events, etcd, machines: [{ name: 'c', role: 'worker' }] });
    expect(found.map(({ name, state, etcd }) => `${name} ${state} ${etcd}`).sort()).toEqual([
      'a blocked none',
      'b no-node learner',
      'c no-node none',
    ]);
  });
});
