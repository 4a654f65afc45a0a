import { readdir, readFile, writeFile } from 'node:fs/promises';
import { isBuiltin } from 'node:module';
import { join, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { z } from 'zod';

export const PROJECT_ROOT = resolve(import.meta.dirname, '../..');

const manifest = z.object({ name: z.string(), version: z.string(), license: z.string() });

export type BundledPackage = z.infer<typeof manifest>;

/** An `import` of one of Node's modules loads all that it offers lazily: for node:http, a whole second HTTP client. */
const lazyBuiltins: Plugin = {
  name: 'lazy-builtins',
  setup(bundler) {
    bundler.onResolve({ filter: /^[a-z]/ }, ({ path }) =>
      isBuiltin(path) ? { path, namespace: 'builtin' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule('${path}');`,
    }));
  },
};

/** Bundles the program into `folder`, with the licences of the packages that went in. Returns those packages. */
export async function bundleProgram(folder: string, root: string = PROJECT_ROOT): Promise<BundledPackage[]> {
  const { metafile } = await build({
    absWorkingDir: root,
    // Source paths appear in the output, so a linked node_modules must not change them.
    preserveSymlinks: true,
    entryPoints: ['src/main.ts'],
    outdir: folder,
    bundle: true,
    // Each command is imported on demand, and loads only the chunks that it uses.
    splitting: true,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    plugins: [lazyBuiltins],
    metafile: true,
    logLevel: 'silent',
  });
  const inputs = Object.keys(metafile.inputs);
  const packages = inputs.flatMap((path) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
  const byNotice = new Map<string, BundledPackage>();
  for (const path of new Set(packages)) {
    const bundled = manifest.parse(JSON.parse(await readFile(join(root, path, 'package.json'), 'utf8')));
    byNotice.set(await licenceNotice(join(root, path), bundled), bundled);
  }
  const notices = [...byNotice.keys()].sort();
  await writeFile(join(folder, 'THIRD-PARTY-LICENSES'), notices.join('\n'));
  return notices.flatMap((notice) => byNotice.get(notice) ?? []);
}

async function licenceNotice(folder: string, { name, version, license }: BundledPackage): Promise<string> {
  const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file)).sort();
  if (files.length === 0) throw new Error(`${name} ${version} is bundled but has no licence file`);
  const texts = await Promise.all(files.map((file) => readFile(join(folder, file), 'utf8')));
  return `==== ${name} ${version} (${license})\n\n${texts.join('\n').trim()}\n`;
}
