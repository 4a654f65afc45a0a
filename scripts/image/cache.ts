import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export function cacheRoot(): string {
  return resolve(process.env.BOOTSTRAPCTL_CACHE || join(homedir(), '.cache', 'bootstrapctl'));
}

/** Returns the folder for these inputs. If there is none, `fill` makes it, and it appears whole or not at all. */
export async function cachedFolder(
  name: string,
  inputs: string[],
  fill: (folder: string, scratch: string) => Promise<void>,
): Promise<string> {
  const key = createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 16);
  const target = join(cacheRoot(), `${name}-${key}`);
  if (existsSync(target)) return target;

  await mkdir(cacheRoot(), { recursive: true });
  const work = await mkdtemp(`${target}.partial-`);
  try {
    const [folder, scratch] = [join(work, 'folder'), join(work, 'scratch')];
    await Promise.all([mkdir(folder), mkdir(scratch)]);
    await fill(folder, scratch);
    await rename(folder, target).catch((error: unknown) => {
      // A concurrent caller that finished first made the same thing.
      if (!existsSync(target)) throw error;
    });
    return target;
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}
