import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, expect, test, vi } from 'vitest';
import { HostSettings } from '../../../src/bottlerocket/host-settings.ts';
import { BlockedError } from '../../../src/diagnoses/diagnosis.ts';
import { CommandError } from '../../../src/system/command.ts';
import { scope } from '../system/scratch.ts';

const runCommand = vi.fn();

const failure = (line) => new CommandError('apiclient', 1, 'exited with code 1', [line]);
const applied = () => runCommand.mock.calls.filter(([, [verb]]) => verb === 'apply');

beforeEach(() => {
  runCommand.mockReset().mockImplementation(async (_file, _args, { signal }) => {
    await sleep(1, undefined, { signal }).catch(() => Promise.reject(failure('stopped')));
    return JSON.stringify({ settings: { kubernetes: { 'hostname-override': 'a' } } });
  });
});

test('values go on standard input, and into no argument or log', async () => {
  const changes = { 'bootstrap-token': 'abcdef.0123456789abcdef' };
  await new HostSettings(runCommand, scope.signal).write(changes, () => true, scope);
  const [[, args, { input, quiet }]] = applied();
  expect([args, quiet, JSON.parse(input)]).toEqual([['apply'], true, { settings: { kubernetes: changes } }]);
});

test('a write starts only once the one before it is rendered', async () => {
  const host = new HostSettings(runCommand, scope.signal);
  const isRendered = vi.fn(() => false);
  const writes = [host.write({ 'api-server': 'a' }, isRendered, scope), host.write({}, () => true, scope)];
  await vi.waitUntil(() => isRendered.mock.calls.length > 2, 2000);
  expect(applied()).toHaveLength(1);
  isRendered.mockReturnValue(true);
  await Promise.all(writes);
  expect(applied()).toHaveLength(2);
});

test('a write that is accepted and never rendered blocks', async () => {
  const error = await new HostSettings(runCommand, scope.signal)
    .write({ 'api-server': 'a' }, () => false, scope)
    .catch((thrown) => thrown);
  expect(error).toBeInstanceOf(BlockedError);
  expect(error.diagnosis.id).toBe('settings-not-rendered');
});

test('an API that is down blocks, and is asked again; a refused value fails', async () => {
  const host = new HostSettings(runCommand, scope.signal);
  runCommand.mockRejectedValueOnce(failure('Failed to send request: Connection refused'));
  await expect(host.kubernetes(scope)).rejects.toBeInstanceOf(BlockedError);
  expect(await host.kubernetes(scope)).toEqual({ 'hostname-override': 'a' });
  runCommand.mockRejectedValueOnce(failure('Failed to PATCH: Status 400'));
  await expect(host.send({}, scope)).rejects.toBeInstanceOf(CommandError);
});

test('a reader that is cancelled does not fail another', async () => {
  const [host, stop] = [new HostSettings(runCommand, scope.signal), new AbortController()];
  host.kubernetes({ ...scope, signal: stop.signal }).catch(() => {});
  const other = host.kubernetes(scope);
  stop.abort();
  expect(await other).toEqual({ 'hostname-override': 'a' });
});
