import { existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listenForRequests, tellRun } from '../../../src/run/control-socket.ts';
import { scratch } from '../system/scratch.ts';

async function listen(path, onRetry = () => {}) {
  const server = await listenForRequests(path, onRetry);
  onTestFinished(() => void server?.close());
  return server;
}

test('a second run is refused; only `retry` wakes the first', async () => {
  const [path, onRetry] = [join(scratch(), 'run.sock'), vi.fn()];
  expect(await tellRun(path)).toBe(false);
  await listen(path, onRetry);
  expect(await listen(path)).toBeUndefined();
  expect([await tellRun(path), await tellRun(path, 'retry')]).toEqual([true, true]);
  await vi.waitFor(() => expect(onRetry).toHaveBeenCalled(), 10_000);
  expect(onRetry).toHaveBeenCalledOnce();
});

test('the socket of a run that was killed locks nothing', async () => {
  const [first, path] = ['first.sock', 'run.sock'].map((name) => join(scratch(), name));
  const killed = await listen(first);
  // Closing removes a socket by its name, which a killed run has no chance to do.
  renameSync(first, path);
  killed.close();
  expect([existsSync(path), await tellRun(path)]).toEqual([true, false]);
  expect(await listen(path)).toBeDefined();
  expect(await tellRun(path)).toBe(true);
});
