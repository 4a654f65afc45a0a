import assert from 'node:assert/strict';
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { execa } from 'execa';
import packageJson from '../../package.json' with { type: 'json' };
import { inTemporaryFolder } from '../../scripts/image/tools.ts';
import { check, commitProject, reportTally } from './checks.ts';

// npx leaves this checkout's tools on the PATH and its settings in npm_*; a user's shell has neither.
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_(?!config_)|^npm_.*prefix$/.test(name))),
  PATH: (process.env.PATH ?? '')
    .split(':')
    .filter((folder) => !folder.includes('node_modules'))
    .join(':'),
};
const inFolder = (cwd: string) => execa({ cwd, env, extendEnv: false });
const QUIET = ['--no-audit', '--no-fund', '--prefer-offline'];

async function assertWorks(command: string): Promise<void> {
  const run = inFolder('/');
  assert.ok((await run(command, ['--version'])).stdout.includes(packageJson.version));
  assert.match((await run(command, ['--help'])).stdout, /Usage: bootstrapctl/);
}

async function assertMinimal(folder: string): Promise<void> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((f) => relative(folder, join(f.parentPath, f.name)));
  const needed =
    /^(package\.json|README\.md|LICENSE|dist\/THIRD-PARTY-LICENSES|dist\/[\w-]+\.js|deploy\/[\w-]+\.yaml)$/;
  assert.deepEqual(
    files.filter((file) => !needed.test(file)),
    [],
  );
  assert.match(await readFile(join(folder, 'LICENSE'), 'utf8'), /Apache License/);
  assert.match(await readFile(join(folder, 'dist/THIRD-PARTY-LICENSES'), 'utf8'), /^==== commander /m);
}

async function checkInstalls(kind: string, source: string, work: string): Promise<void> {
  await check(`${kind} installs globally, and over itself`, async () => {
    const prefix = join(work, 'prefix');
    await mkdir(prefix, { recursive: true });
    for (let round = 0; round < 2; round += 1) {
      await inFolder(work)('npm', ['install', ...QUIET, '--global', '--prefix', prefix, source]);
      await assertWorks(join(prefix, 'bin/bootstrapctl'));
      await assertMinimal(join(prefix, 'lib/node_modules', packageJson.name));
    }
  });
  await check(`${kind} installs in a project, with no other package`, async () => {
    const project = join(work, 'project');
    await mkdir(project, { recursive: true });
    await writeFile(join(project, 'package.json'), '{ "private": true }');
    await inFolder(project)('npm', ['install', ...QUIET, source]);
    await assertWorks(join(project, 'node_modules/.bin/bootstrapctl'));
    await assertMinimal(join(project, 'node_modules', packageJson.name));
    const installed = (await readdir(join(project, 'node_modules'))).filter((name) => !/^[.@]/.test(name));
    assert.deepEqual(installed, [packageJson.name]);
  });
}

await inTemporaryFolder(async (work) => {
  const clone = join(work, 'clone');
  const run = inFolder(clone);
  await commitProject(clone);

  await checkInstalls('a git URL', `git+file://${clone}`, join(work, 'git'));

  await check('npm pack works in a fresh clone', async () => {
    await run('npm', ['pack', '--pack-destination', work]);
  });
  // What is installed must not lean on the checkout it came from.
  await rm(clone, { recursive: true });
  await checkInstalls('the tarball', join(work, `${packageJson.name}-${packageJson.version}.tgz`), join(work, 'pack'));
});
reportTally();
