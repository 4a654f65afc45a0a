import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, copyFile, link, lstat, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { buildImage } from '../../../scripts/image/build.ts';
import { storageFlags } from '../../../scripts/image/builders.ts';
import { PROJECT_ROOT } from '../../../scripts/image/bundle.ts';
import { runTool } from '../../../scripts/image/tools.ts';
import { cached, cacheRoot, contentHash, fileStamp } from './cache.ts';
import { checkOut, findCommit } from './history.ts';

const SOURCES = ['src', 'container', 'scripts/image', 'package.json', 'package-lock.json'];

const imageConfig = z.object({
  Entrypoint: z.array(z.string()).nullish(),
  Cmd: z.array(z.string()).nullish(),
  Env: z.array(z.string()).nullish(),
  WorkingDir: z.string().optional(),
});

/** An unpacked image for a host container. */
export interface HostImage {
  /** Folders in the cache, topmost first. */
  layers: string[];
  config: z.infer<typeof imageConfig>;
}

const store = () => join(cacheRoot(), 'lab-store');
const buildah = (...args: string[]) =>
  runTool(`run buildah ${args[0]}`, 'buildah', [...storageFlags(store()), ...args]);

/** The product, built from container/Containerfile on `base`. */
export async function productImage(base: string): Promise<HostImage> {
  const sources = await contentHash(...SOURCES.map((path) => join(PROJECT_ROOT, path)));
  return builtImage(base, sources, (names) => buildImage({ ...names, builder: 'buildah', storage: store() }));
}

/** The product as it was at a commit, built by that commit's own script. */
export async function commitImage(base: string, revision: string): Promise<HostImage> {
  const hash = findCommit(revision);
  if (!hash) throw new Error(`this clone has no commit ${revision}`);
  return builtImage(base, hash, async (names, scratch) => {
    await checkOut(hash, scratch);
    await runTool(`build the image of ${revision}`, join(scratch, 'node_modules/.bin/tsx'), [
      join(scratch, 'scripts/image.ts'),
      ...['--base', names.base, '--image', names.image, '--builder', 'buildah', '--storage', store()],
    ]);
  });
}

type Build = (names: { base: string; image: string }, scratch: string) => Promise<unknown>;

async function builtImage(base: string, version: string, build: Build): Promise<HostImage> {
  const folder = await cached('image', [base, version], async (target, scratch) => {
    const image = `localhost/bootstrapctl:${randomUUID()}`;
    await build({ base: await commitBase(base), image }, scratch);
    await unpack(image, storageFlags(store()), target);
    await buildah('rmi', image);
  });
  return readUnpacked(folder);
}

/** `base` with another program as its entrypoint. */
export async function entrypointImage(base: string, executable: string): Promise<HostImage> {
  if (!existsSync(executable)) throw new Error(`the entrypoint ${executable} does not exist`);
  const layer = await cached('entrypoint', [await fileStamp(executable)], async (target) => {
    await copyFile(executable, join(target, 'entrypoint'));
    await chmod(join(target, 'entrypoint'), 0o755);
  });
  return { layers: [layer, base], config: { Cmd: ['/entrypoint'] } };
}

/** An `oci-archive:FILE`, a `docker-archive:FILE`, or a name in the machine's buildah or Podman store. */
export async function existingImage(reference: string): Promise<HostImage> {
  const archive = reference.match(/^(?:oci|docker)-archive:([^:]+)/)?.[1];
  const identity = archive
    ? await fileStamp(archive)
    : await runTool(`find ${reference}`, 'buildah', ['images', '--quiet', reference]);
  const flags = archive ? storageFlags(store()) : [];
  return readUnpacked(await cached('given-image', [identity], (target) => unpack(reference, flags, target)));
}

async function commitBase(root: string): Promise<string> {
  const name = `localhost/${basename(root)}`;
  if (await buildah('images', '--quiet', name).catch(() => '')) return name;
  const container = await buildah('from', 'scratch');
  await buildah('add', '--quiet', container, root, '/');
  await buildah('commit', '--quiet', '--rm', container, name);
  return name;
}

async function unpack(image: string, flags: string[], target: string): Promise<void> {
  const run = (...args: string[]) => runTool(`unpack ${image}`, 'buildah', [...flags, ...args]);
  const container = await run('from', '--quiet', image);
  try {
    // In a mount namespace of its own, so that no crash leaves a mount behind.
    const copy = 'target=$1; shift; root=$(buildah "$@") && cp --archive "$root" "$target"';
    const mount = [...flags, 'mount', container];
    await runTool(`unpack ${image}`, 'unshare', ['--mount', 'sh', '-c', copy, 'sh', join(target, 'root'), ...mount]);
    const { config } = JSON.parse(await run('inspect', container)).OCIv1;
    await writeFile(join(target, 'config.json'), JSON.stringify(config));
  } finally {
    await run('rm', container);
  }
  await shareLargeFiles(join(target, 'root'));
}

/** Builds differ in a few small files. One copy of the rest saves disk and page cache. */
async function shareLargeFiles(folder: string): Promise<void> {
  const blobs = join(cacheRoot(), 'lab-blobs');
  await mkdir(blobs, { recursive: true });
  for (const name of await readdir(folder)) {
    const path = join(folder, name);
    const info = await lstat(path);
    if (info.isDirectory()) await shareLargeFiles(path);
    if (!info.isFile() || info.size < 2 ** 20) continue;
    const blob = join(blobs, `${await contentHash(path)}-${info.mode}`);
    if (existsSync(blob)) await rm(path).then(() => link(blob, path));
    else await link(path, blob);
  }
}

async function readUnpacked(folder: string): Promise<HostImage> {
  const config = imageConfig.parse(JSON.parse(await readFile(join(folder, 'config.json'), 'utf8')));
  return { layers: [join(folder, 'root')], config };
}
