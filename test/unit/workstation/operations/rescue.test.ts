import { beforeEach, expect, test, vi } from 'vitest';
import { noStatus } from '../../../../src/cli/node/status.ts';
import { DiagnosedError, diagnose } from '../../../../src/diagnoses/diagnosis.ts';
import { rescueNode } from '../../../../src/workstation/operations/rescue.ts';
import { refusalOf } from '../../../../src/workstation/reach/cluster.ts';
import { explainFailure } from '../../../../src/workstation/reach/failures.ts';
import { findReachableNode, needsSsh } from '../../../../src/workstation/reach/pod/route.ts';
import { node } from '../fixtures.ts';

/** The node as kubectl shows it. After the switch, each look takes the next of `statuses`, and the last one stays. */
const machine = vi.hoisted(() => ({}));

vi.mock('node:timers/promises', () => ({
  setTimeout: async (_delay, _value, { signal }) => {
    await new Promise((wake) => setTimeout(wake, 1));
    signal.throwIfAborted();
  },
}));

vi.mock('../../../../src/workstation/reach/kubectl.ts', () => ({
  async runKubectl(_kubectl, [verb]) {
    if (verb !== 'get') machine.pods += verb === 'create' ? 1 : -1;
    return JSON.stringify({ status: { phase: 'Running' } });
  },
  async execInPod(_kubectl, _pod, [, verb, ...args]) {
    const answer = (stdout) => ({ exitCode: 0, stdout, stderr: '' });
    if (verb === '--version') return answer(`kubeadm ${machine.kubeadm}`);
    if (verb === 'set') return answer(machine.writes.push(args.map((pair) => pair.split('=')[1]).join()));
    const containers = { 'kubeadm-bootstrap': { source: 'stock', enabled: false } };
    if (verb === 'get') return answer(JSON.stringify({ settings: { 'host-containers': containers } }));
    const next = () => (machine.statuses.length > 1 ? machine.statuses.shift() : machine.statuses[0]);
    const status = machine.writes.length > 0 ? next() : machine.before;
    if (status === 'cut off') throw new DiagnosedError(diagnose('node-unreachable', 'No answer.'));
    if (status === 'crashed') return { exitCode: 1, stdout: '', stderr: 'bootstrapctl: EACCES' };
    return status
      ? answer(JSON.stringify(status))
      : { exitCode: 1, stdout: '', stderr: `bootstrapctl: ${machine.noStatus}` };
  },
}));

const run = (state, startedAt = 'now') => ({ state, startedAt, alive: true, steps: [] });
const rescue = (more) =>
  rescueNode({
    kubectl: { flags: [] },
    signal: new AbortController().signal,
    node: node('cp'),
    image: 'ours',
    startTimeout: 30_000,
    timeout: 30_000,
    progress() {},
    tell() {},
    onStatus() {},
    warn: (text, command) => machine.warnings.push(`${text} ${command}`),
    ...more,
  });

beforeEach(() => {
  Object.assign(machine, { pods: 0, writes: [], warnings: [], statuses: [], before: undefined, kubeadm: 'v1.34.1' });
  machine.noStatus = noStatus.missing;
  return () => expect(machine.pods).toBe(0);
});

test.each(['succeeded', 'failed'])('a run is followed through a block and an outage until it has %s', async (end) => {
  machine.statuses = [undefined, 'cut off', run('running'), run('blocked'), 'cut off', run(end)];
  expect([(await rescue()).outcome, machine.writes]).toEqual([end, ['ours,true']]);
});

test('a node whose state is torn is rescued, and one whose state is of a later release is not', async () => {
  Object.assign(machine, { statuses: [run('succeeded')], noStatus: noStatus['too-new'] });
  await expect(rescue()).rejects.toThrow('later release');
  machine.noStatus = noStatus.torn;
  expect((await rescue()).outcome).toBe('succeeded');
});

test('an image of another minor is refused before any write', async () => {
  machine.kubeadm = 'v1.35.0';
  await expect(rescue()).rejects.toThrow('image-other-minor');
  expect(machine.writes).toEqual([]);
});

test('the state of an earlier run is no sign of a start', async () => {
  machine.before = run('failed', 'yesterday');
  machine.statuses = [machine.before];
  await expect(rescue({ startTimeout: 20 })).rejects.toThrow('rescue-not-started');
  expect(machine.writes).toEqual(['ours,true', 'stock,false']);
});

test.each(['cut off', 'crashed'])('the old source is not put back while `status` is %s', async (trouble) => {
  machine.statuses = [trouble];
  await expect(rescue({ startTimeout: 20 })).rejects.toThrow();
  expect([machine.writes, machine.warnings]).toEqual([['ours,true'], [expect.stringContaining('source=stock')]]);
});

test('Ctrl-C leaves a run that has started alone', async () => {
  const interruption = new AbortController();
  machine.statuses = [run('running')];
  const tell = (news) => news.includes('switched') && interruption.abort();
  const { outcome } = await rescue({ signal: interruption.signal, tell });
  expect([outcome, machine.writes]).toEqual(['unfinished', ['ours,true']]);
});

test('a Node is refused if its kubelet is silent, but not if it is merely unready', () => {
  const find = (status) => findReachableNode([node('cp', { conditions: [{ type: 'Ready', status }] })], 'cp', 'prod');
  expect(find('False').metadata.name).toBe('cp');
  expect(() => find('Unknown')).toThrow('node-unreachable');
});

test("the failure of an earlier run is not taken for the new run's", async () => {
  machine.before = run('failed', 'yesterday');
  machine.statuses = [run('failed'), run('running'), run('succeeded')];
  expect((await rescue()).outcome).toBe('succeeded');
});

test.each([
  ['etcdserver: request timed out', true],
  ['etcdserver: mvcc: database space exceeded', true],
  ['pods "a" is invalid', false],
])('after "%s", the SSH route is given: %s', (answer, isGiven) => {
  expect(needsSsh(explainFailure(`Error from server: ${answer}`))).toBe(isGiven);
});

test('the SSH route is given when the API server fails without a word', () => {
  expect([503, 409].map((status) => needsSsh(refusalOf({ status, body: '' })))).toEqual([true, false]);
});
