import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { z } from 'zod';

export const PROJECT_ROOT = resolve(import.meta.dirname, '../..');

const manifest = z.object({ name: z.string(), version: z.string(), license: z.string() });

/** Bundles the program into `folder`, with the licences of the packages that went in. */
export async function bundleProgram(folder: string, root: string = PROJECT_ROOT): Promise<void> {
  const { metafile } = await build({
    absWorkingDir: root,
    // Source paths appear in the output, so a linked node_modules must not change them.
    preserveSymlinks: true,
    entryPoints: ['src/main.ts'],
    outdir: folder,
    bundle: true,
    // Each command loads only its own chunk, which keeps `status` quick.
    splitting: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    // The CommonJS dependencies require Node's own modules.
    banner: {
      js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);",
    },
    metafile: true,
    logLevel: 'silent',
  });
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
  );
  const notices = await Promise.all([...new Set(packages)].map((path) => licenceNotice(join(root, path))));
  await writeFile(join(folder, 'THIRD-PARTY-LICENSES'), [...new Set(notices)].sort().join('\n'));
}

async function licenceNotice(folder: string): Promise<string> {
  const { name, version, license } = manifest.parse(JSON.parse(await readFile(join(folder, 'package.json'), 'utf8')));
  const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file)).sort();
  if (files.length === 0) throw new Error(`${name} ${version} is bundled but has no licence file`);
  const texts = await Promise.all(files.map((file) => readFile(join(folder, file), 'utf8')));
  return `==== ${name} ${version} (${license})\n\n${texts.join('\n').trim()}\n`;
}
