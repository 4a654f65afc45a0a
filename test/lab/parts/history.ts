import { join } from 'node:path';
import { execaSync } from 'execa';
import { PROJECT_ROOT } from '../../../scripts/image/bundle.ts';
import { runTool } from '../../../scripts/image/tools.ts';

/** The full hash, or undefined if this clone lacks the commit, as a shallow one may. */
export function findCommit(revision: string): string | undefined {
  const args = ['rev-parse', '--verify', '--quiet', '--end-of-options', `${revision}^{commit}`];
  const { failed, stdout } = execaSync('git', args, { cwd: PROJECT_ROOT, reject: false });
  return failed ? undefined : stdout;
}

/** Puts the project into `folder` as it was at a commit, with that commit's dependencies. */
export async function checkOut(hash: string, folder: string): Promise<void> {
  const archive = join(folder, 'commit.tar');
  await runTool(`export commit ${hash}`, 'git', ['-C', PROJECT_ROOT, 'archive', '--output', archive, hash]);
  await runTool(`unpack commit ${hash}`, 'tar', ['--extract', '--file', archive, '--directory', folder]);
  await runTool(`install the dependencies of ${hash}`, 'npm', ['ci', '--ignore-scripts', '--prefix', folder]);
}
