import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { cachedFolder, cacheRoot } from '../../../scripts/image/cache.ts';

beforeEach(async () => {
  vi.stubEnv('BOOTSTRAPCTL_CACHE', await mkdtemp(join(tmpdir(), 'cache-')));
});
afterEach(async () => {
  await rm(cacheRoot(), { recursive: true });
  vi.unstubAllEnvs();
});

const fill = (folder: string) => writeFile(join(folder, 'file'), 'whole');

test('fills once for the same inputs, and again for others', async () => {
  const spy = vi.fn(fill);
  const first = await cachedFolder('thing', ['a'], spy);
  expect(await cachedFolder('thing', ['a'], spy)).toBe(first);
  expect(await cachedFolder('thing', ['b'], spy)).not.toBe(first);
  expect(spy).toHaveBeenCalledTimes(2);
});

test('concurrent callers share one whole folder', async () => {
  const [first, second] = await Promise.all([cachedFolder('thing', [], fill), cachedFolder('thing', [], fill)]);
  expect(second).toBe(first);
  expect(await readFile(join(first, 'file'), 'utf8')).toBe('whole');
  expect(await readdir(cacheRoot())).toEqual([basename(first)]);
});

test('a failure leaves nothing to be mistaken for a result', async () => {
  const failing = (folder: string) => fill(folder).then(() => Promise.reject(new Error('disk full')));
  await expect(cachedFolder('thing', [], failing)).rejects.toThrow('disk full');
  expect(await readdir(cacheRoot())).toEqual([]);
});
