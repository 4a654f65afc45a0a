import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, readFile, stat, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { runTool } from '../../../scripts/image/tools.ts';
import { cached } from '../parts/cache.ts';
import type { Release } from '../parts/kubernetes.ts';

/** A gzipped layer in the cache. */
export interface Layer {
  file: string;
  size: number;
  digest: string;
  /** The digest of the archive inside. */
  diffId: string;
}

/** How much gzip shrinks Kubernetes' programs. */
const PROGRAM_COMPRESSION = 3.5;

async function digestOf(file: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return `sha256:${hash.digest('hex')}`;
}

/** `pack` writes the archive, if the cache has no layer for these inputs. */
export async function cachedLayer(
  inputs: string[],
  pack: (archive: string, scratch: string) => Promise<unknown>,
): Promise<Layer> {
  const folder = await cached('registry-layer', inputs, async (target, scratch) => {
    const archive = join(scratch, 'layer.tar');
    const file = join(target, 'layer.tar.gz');
    await pack(archive, scratch);
    await pipeline(createReadStream(archive), createGzip(), createWriteStream(file));
    const { size } = await stat(file);
    const facts = { size, digest: await digestOf(file), diffId: await digestOf(archive) };
    await writeFile(join(target, 'facts.json'), JSON.stringify(facts));
  });
  const facts: Omit<Layer, 'file'> = JSON.parse(await readFile(join(folder, 'facts.json'), 'utf8'));
  return { ...facts, file: join(folder, 'layer.tar.gz') };
}

function packFolder(archive: string, folder: string, paths: string[]): Promise<string> {
  return runTool('pack a layer', 'tar', ['--create', '--file', archive, '--directory', folder, ...paths]);
}

/** These paths of a folder whose content never changes. */
export function folderLayer(folder: string, paths = ['.']): Promise<Layer> {
  return cachedLayer([folder, ...paths], (archive) => packFolder(archive, folder, paths));
}

/** A layer of about this compressed size. It is cut from real programs, so unpacking it costs what a real one does. */
export function ballastLayer(name: string, megabytes: number, { folder }: Release): Promise<Layer> {
  return cachedLayer(['ballast', name, String(megabytes), folder], async (archive, scratch) => {
    await mkdir(join(scratch, 'ballast'));
    const file = join(scratch, 'ballast', name);
    for (const program of ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet']) {
      await pipeline(createReadStream(join(folder, program)), createWriteStream(file, { flags: 'a' }));
    }
    await truncate(file, Math.round(megabytes * 1e6 * PROGRAM_COMPRESSION));
    await packFolder(archive, scratch, ['ballast']);
  });
}
