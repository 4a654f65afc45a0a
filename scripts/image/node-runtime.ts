import { existsSync } from 'node:fs';
import { chmod, copyFile, mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import pins from '../../container/node-packages.json' with { type: 'json' };
import { cachedFolder } from './cache.ts';
import { copyLicences, installPinned, readVerifiedRecords } from './conda-packages.ts';
import { recordPackages } from './package-records.ts';
import { runTool } from './tools.ts';

/** The runtime works only here: an executable names its loader by absolute path. */
export const NODE_HOME = '/opt/bootstrapctl/node';

const LOADER = 'ld-linux-x86-64.so.2';
const LIBRARY_FOLDERS = ['lib', 'x86_64-conda-linux-gnu/sysroot/lib64'];

/** Returns a cached folder holding Node with its own loader and libraries, to be placed at NODE_HOME. */
export async function nodeRuntime(): Promise<string> {
  if (process.platform !== 'linux' || process.arch !== 'x64') {
    throw new Error(`the image is built on x86-64 Linux, and this is ${process.arch} ${process.platform}`);
  }
  const recipe = await Promise.all(
    ['node-runtime.ts', 'conda-packages.ts', 'package-records.ts'].map((file) =>
      readFile(join(import.meta.dirname, file), 'utf8'),
    ),
  );
  return cachedFolder('node', [JSON.stringify(pins), ...recipe], assemble);
}

async function assemble(runtime: string, scratch: string): Promise<void> {
  const prefix = join(scratch, 'packages');
  await installPinned({ ...pins.shipped, ...pins.tools }, prefix, NODE_HOME);
  await Promise.all([mkdir(join(runtime, 'bin')), mkdir(join(runtime, 'lib'))]);

  const node = join(runtime, 'bin/node');
  await copyExecutable(join(prefix, 'bin/node'), node);
  // Unlike RUNPATH, RPATH also covers what the libraries load, so children inherit no LD_LIBRARY_PATH.
  await patchelf(prefix, ['--force-rpath', '--set-rpath', `${NODE_HOME}/lib`, node]);
  await patchelf(prefix, ['--set-interpreter', `${NODE_HOME}/lib/${LOADER}`, node]);
  await copyLibraries(node, prefix, join(runtime, 'lib'));
  await writeStartupSnapshot(runtime);

  await copyLicences(pins.shipped, prefix, join(runtime, 'licenses'));
  await copyGpl3(prefix, join(runtime, 'licenses'));
  await recordPackages(pins.shipped, prefix, runtime);
}

/** Copies everything that `binary` links to, directly or not, without its symbol tables. */
async function copyLibraries(binary: string, prefix: string, target: string): Promise<void> {
  const needed = await patchelf(prefix, ['--print-needed', binary]);
  for (const name of needed.split('\n').filter(Boolean)) {
    const copy = join(target, name);
    if (existsSync(copy)) continue;
    const source = LIBRARY_FOLDERS.map((folder) => join(prefix, folder, name)).find((path) => existsSync(path));
    if (!source) throw new Error(`Node needs ${name}, which no package in container/node-packages.json has`);
    await copyExecutable(source, copy);
    await runTool(`strip ${name}`, join(prefix, 'bin/x86_64-conda-linux-gnu-strip'), ['--strip-unneeded', copy]);
    await copyLibraries(copy, prefix, target);
  }
}

/** Node's official builds embed this snapshot. conda-forge's has none, and takes twice as long to start without. */
async function writeStartupSnapshot(runtime: string): Promise<void> {
  const blob = `--snapshot-blob=${runtime}/lib/startup.blob`;
  // The fixed seed makes the file reproducible. A process started from it picks a new one.
  const args = ['--random-seed=42', blob, '--build-snapshot', 'node:generate_default_snapshot'];
  await runNode("make Node's startup snapshot", runtime, args);
}

/** Runs a runtime that is not at NODE_HOME, by telling its loader where the libraries are. */
export function runNode(purpose: string, runtime: string, args: string[]): Promise<string> {
  const lib = join(runtime, 'lib');
  const loader = [join(lib, LOADER), '--inhibit-rpath', '', '--library-path', lib];
  return runTool(purpose, 'env', ['-i', ...loader, join(runtime, 'bin/node'), ...args]);
}

/** GCC's libraries come with their exception to the GPL but not the GPL itself. patchelf's package has that text. */
async function copyGpl3(prefix: string, licences: string): Promise<void> {
  const donor = (await readVerifiedRecords(pins.tools, prefix)).find(({ name }) => name === 'patchelf');
  if (!donor) throw new Error('container/node-packages.json does not pin patchelf');
  for (const name of ['libgcc', 'libstdcxx']) {
    await copyFile(join(donor.extracted_package_dir, 'info/licenses/COPYING'), join(licences, name, 'GPL-3.0'));
  }
}

async function copyExecutable(source: string, target: string): Promise<void> {
  await copyFile(source, target);
  await chmod(target, 0o755);
}

function patchelf(prefix: string, args: string[]): Promise<string> {
  return runTool('relink Node', join(prefix, 'bin/patchelf'), args);
}
