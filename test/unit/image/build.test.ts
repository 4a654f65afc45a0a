import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { buildImage } from '../../../scripts/image/build.ts';
import { BUILDERS, firstWorkingBuilder } from '../../../scripts/image/builders.ts';

let path: string;
const install = (name: string, script: string) => writeFile(join(path, name), `#!/bin/sh\n${script}`, { mode: 0o755 });

beforeEach(async () => {
  path = await mkdtemp(join(tmpdir(), 'builders-'));
  vi.stubEnv('PATH', path);
  vi.stubEnv('BOOTSTRAPCTL_CACHE', join(path, 'cache'));
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await rm(path, { recursive: true });
});

test('passes over a Docker client that has no engine', async () => {
  await install('docker', 'exit 1');
  await install('buildah', 'exit 0');
  expect(await firstWorkingBuilder(BUILDERS)).toBe('buildah');
});

test('says in one line why each builder is of no use', async () => {
  await install('docker', 'echo no engine >&2; echo is it running? >&2; exit 1');
  await expect(buildImage({ base: 'stock', image: 'ours' })).rejects.toThrow(
    /^no image builder works .*no engine is it running\?.*podman is not installed.*buildah is not installed\)$/,
  );
});

test.runIf(process.platform === 'linux' && process.arch === 'x64')('names a missing micromamba', async () => {
  await install('buildah', 'exit 0');
  await expect(buildImage({ base: 'stock', image: 'ours' })).rejects.toThrow('micromamba is not installed');
});

test.each([
  [{ base: '' }, /BASE/],
  [{ image: '' }, /IMAGE/],
  [{ set: ['linger=1m\nRUN x'] }, /linger cannot be/],
  [{ output: 'image.tar' }, /oci-archive:FILE/],
  [{ builder: 'docker' as const, storage: 'store' }, /not Docker/],
])('rejects %o', async (options, message) => {
  await expect(buildImage({ base: 'stock', image: 'ours', ...options })).rejects.toThrow(message);
});
