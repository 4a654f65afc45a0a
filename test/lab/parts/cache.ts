import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { cachedFolder, cacheRoot } from '../../../scripts/image/cache.ts';

export { cacheRoot };

/** A cached folder. Labs that want the same missing one take turns, so it is made once. */
export function cached(name: string, inputs: string[], fill: Parameters<typeof cachedFolder>[2]): Promise<string> {
  return withLock(name, () =>
    cachedFolder(`lab-${name}`, inputs, (folder, scratch) => {
      console.error(`lab: preparing ${name}`);
      return fill(folder, scratch);
    }),
  );
}

/** The lock belongs to a child that ends with this process, so a crash cannot leave it held. */
export async function withLock<T>(name: string, work: () => Promise<T>): Promise<T> {
  const locks = join(cacheRoot(), 'locks');
  await mkdir(locks, { recursive: true });
  const holder = execa('flock', [join(locks, name), 'sh', '-c', 'echo; exec cat']);
  await Promise.race([holder, new Promise((resolve) => holder.stdout.once('data', resolve))]);
  try {
    return await work();
  } finally {
    holder.stdin.end();
    await holder;
  }
}

/** A digest of the names and bytes of these files and folders. */
export async function contentHash(...paths: string[]): Promise<string> {
  const hash = createHash('sha1');
  const add = async (path: string): Promise<void> => {
    if (!(await stat(path)).isDirectory()) {
      for await (const chunk of createReadStream(path)) hash.update(chunk);
      return;
    }
    for (const name of (await readdir(path)).sort()) {
      hash.update(`${name}\0`);
      await add(join(path, name));
    }
  };
  for (const path of paths) await add(path);
  return hash.digest('hex');
}

/** Tells versions of a large file apart without reading it. */
export async function fileStamp(path: string): Promise<string> {
  const { size, mtimeMs } = await stat(path);
  return `${path} ${size} ${mtimeMs}`;
}
