// npm runs this at `npm ci`, at `npm pack` and when installing from a git URL. It is JavaScript because tsx may be
// missing: npm packs a fresh clone, and prepares one for a global install, without the development dependencies.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';

function installBuildTools() {
  const here = ['--global=false', '--location=project', '--prefix', '.', '--dry-run=false'];
  // Its output goes to stderr, since callers read the tarball's name from the stdout of `npm pack`.
  execFileSync('npm', ['ci', ...here, '--include=dev', '--ignore-scripts'], { stdio: ['ignore', 2, 2] });
}

/** `npm install --global git+…` links the destination to its temporary clone, unpacks into that, and deletes it. */
function unlinkTemporaryClone() {
  const { npm_config_global_prefix: prefix, npm_package_name: name } = process.env;
  if (!prefix || !name || !basename(process.cwd()).startsWith('git-clone')) return;
  const destination = join(prefix, 'lib/node_modules', name);
  if (!existsSync(destination) || realpathSync(destination) !== process.cwd()) return;
  unlinkSync(destination);
  mkdirSync(destination);
}

if (!existsSync('node_modules/tsx')) installBuildTools();
execFileSync(process.execPath, ['--import', 'tsx', 'scripts/build.ts'], { stdio: 'inherit' });
unlinkTemporaryClone();
