import { expect, test, vi } from 'vitest';
import { busyApplier } from '../../../src/bottlerocket/appliers.ts';
import { onHost } from '../../../src/bottlerocket/paths.ts';
import { disablePods, handOver, renderedManifest } from '../../../src/bottlerocket/static-pods.ts';
import { BlockedError } from '../../../src/diagnoses/diagnosis.ts';
import { CommandError } from '../../../src/system/command.ts';
import { track } from '../fakes/node.ts';
import { pass, useFakeTime } from '../fakes/timers.ts';
import { scope } from '../system/scratch.ts';
import { SlowHost } from './slow-host.ts';

vi.mock('node:timers/promises', () => import('../fakes/timers.ts'));
useFakeTime();

const failure = (line, code = 1) => new CommandError('program', code, `exited with code ${code}`, [line]);
const uri = '/settings?tx=apiclient-apply-UMqzOlhDjNCq6vll';
const refusal = `Failed to apply settings: Failed to PATCH settings from '-' to '${uri}': Status 400 when PATCHing ${uri}`;
const keysOf = ({ kubernetes }) => Object.keys(kubernetes['static-pods'] ?? kubernetes).join();
const notRendered = (seen) => ({ diagnosis: { id: 'settings-not-rendered', seen: expect.stringMatching(seen) } });

test('values go on standard input, and into no argument or log; the settings are then synced', async () => {
  const slow = new SlowHost();
  const changes = { 'bootstrap-token': 'abcdef.0123456789abcdef' };
  await slow.open().host.write(changes, () => true, scope);
  expect(slow.commands.slice(1)).toMatchObject([
    { line: 'apiclient apply', quiet: true, input: JSON.stringify({ settings: { kubernetes: changes } }) },
    { line: 'chroot /.bottlerocket/rootfs /usr/bin/sync --file-system /var/lib/bottlerocket' },
  ]);
});

test.each([
  [0.05, true],
  [8, true],
  [25, true],
  [8, false],
])(
  'an apply of %s s is waited for, no longer than it takes (applier seen: %s)',
  async (applySeconds, showsAppliers) => {
    const slow = Object.assign(new SlowHost(), { applySeconds, showsAppliers });
    const write = track(handOver(slow.open(), { etcd: 'a' }));
    await pass(applySeconds * 1.01 + 0.01);
    expect([write.outcome, slow.transactions.length]).toEqual(['done', 1]);
  },
);

test("queued writes of different pods share a transaction, which the kubelet's settings never join", async () => {
  const slow = new SlowHost();
  const writer = slow.open();
  const writes = [handOver(writer, { first: 'a' })];
  await pass(1);
  writes.push(handOver(writer, { b: 'b' }), disablePods(writer, ['first']), handOver(writer, { b: 'newer' }));
  writes.push(writer.host.write({ 'api-server': 'x' }, () => true, scope));
  const all = track(Promise.all(writes));
  await pass(40);
  expect(slow.transactions.map(keysOf)).toEqual(['first', 'b,first', 'b', 'api-server']);
  expect([all.outcome, slow.overlaps, renderedManifest(slow.files, 'b')]).toEqual(['done', 0, 'newer']);
});

test.each(['caller gives up', 'process dies'])('a pod that is stopped after its %s stays stopped', async (what) => {
  const [slow, stop] = [new SlowHost(), new AbortController()];
  const writer = slow.open();
  const first = what === 'process dies' ? slow.open(stop.signal) : { ...writer, signal: stop.signal };
  track(handOver(first, { etcd: 'a' }));
  await pass(1);
  stop.abort();
  slow.applySeconds = 0.1;
  const disabled = track(disablePods(writer, ['etcd']));
  await pass(6);
  expect(disabled.outcome).toBeUndefined();
  await pass(3);
  expect([disabled.outcome, slow.overlaps, renderedManifest(slow.files, 'etcd')]).toEqual(['done', 0, undefined]);
});

test('a write is dropped if an earlier one did its work, or if its caller has given up', async () => {
  const [slow, stop] = [new SlowHost(), new AbortController()];
  track(handOver(slow.open(), { etcd: 'a' }));
  await pass(1);
  const writer = slow.open();
  const repeat = track(handOver(writer, { etcd: 'a' }));
  track(handOver({ ...writer, signal: stop.signal }, { other: 'b' }));
  stop.abort();
  await pass(8);
  expect([repeat.outcome, slow.transactions.length]).toEqual(['done', 1]);
  await writer.host.write(slow.stored, () => true, scope, true);
  expect(slow.transactions).toHaveLength(2);
});

test('a write blocks as soon as its applier has ended without rendering it; its neighbour does not', async () => {
  const slow = Object.assign(new SlowHost(), { applySeconds: 1, renders: false });
  const writer = slow.open();
  const [lost, fine] = [track(handOver(writer, { etcd: 'a' })), track(disablePods(writer, ['other']))];
  await pass(1.5);
  expect(lost.outcome).toMatchObject(notRendered(/write of etcd\.$/));
  expect(fine.outcome).toBe('done');
});

test('with no applier to be seen, a write blocks only after a long wait', async () => {
  const slow = Object.assign(new SlowHost(), { showsAppliers: false, renders: false });
  const write = track(handOver(slow.open(), { etcd: 'a' }));
  await pass(14);
  expect(write.outcome).toBeUndefined();
  await pass(2);
  expect(write.outcome).toMatchObject(notRendered(/etcd/));
});

test('an applier that hangs is named, and nothing is written beside it', async () => {
  const slow = new SlowHost();
  slow.startProcess(77, 'thar-be-setting');
  const write = track(handOver(slow.open(), { etcd: 'a' }));
  await pass(31);
  expect(write.outcome).toMatchObject(notRendered(/PID 77/));
  expect(slow.transactions).toEqual([]);
});

test('an applier is not busy once it waits for systemctl, or is a zombie', () => {
  const slow = new SlowHost();
  slow.startProcess(5, 'thar-be-setting', { state: 'Z' });
  slow.startProcess(7, 'thar-be-setting');
  slow.startProcess(8, 'static-pods', { parent: 7 });
  slow.startProcess(9, 'systemctl');
  expect(busyApplier(slow.files)).toBe(7);
  slow.startProcess(8, 'systemctl', { parent: 7 });
  expect(busyApplier(slow.files)).toBeUndefined();
});

test('the container is disabled once, however long the host takes to stop it', async () => {
  const slow = new SlowHost();
  const disabling = track(slow.open().host.disableContainer(scope));
  await pass(7.9);
  expect([disabling.outcome, slow.transactions.length]).toEqual([undefined, 1]);
  await pass(1);
  expect(disabling.outcome).toMatchObject(notRendered(/not stopped/));
});

test('a sync that fails is an error, but one that cannot be run is not', async () => {
  const slow = new SlowHost();
  slow.failures.chroot.push(failure('Input/output error'), failure('not found', 127));
  await expect(slow.open().host.sync(scope)).rejects.toThrow('exited with code 1');
  await expect(slow.open().host.sync(scope)).resolves.toBeUndefined();
});

test('an API that is down blocks, and is asked again; a refused value fails', async () => {
  const slow = new SlowHost();
  const { host } = slow.open();
  slow.failures.apiclient.push(failure('Failed to send request: Connection refused'));
  await expect(host.kubernetes(scope)).rejects.toBeInstanceOf(BlockedError);
  expect(await host.kubernetes(scope)).toEqual({});
  slow.failures.apiclient.push(failure(refusal));
  await expect(host.write({ 'api-server': ' ' }, () => true, scope)).rejects.toBeInstanceOf(CommandError);
  expect(await host.kubernetes(scope)).toEqual({});
});

test("an API server that has restarted is reached through the host's own socket", async () => {
  const slow = new SlowHost();
  for (const path of ['/run/api.sock', onHost('/run/api.sock')]) slow.write(path, '');
  await slow.open().host.all(scope);
  expect(slow.commands[0].line).toBe('apiclient --socket-path /.bottlerocket/rootfs/run/api.sock get settings');
});

test('a reader that is cancelled does not fail another', async () => {
  const [{ host }, stop] = [new SlowHost().open(), new AbortController()];
  host.kubernetes({ ...scope, signal: stop.signal }).catch(() => {});
  const other = host.kubernetes(scope);
  stop.abort();
  expect(await other).toEqual({});
});
