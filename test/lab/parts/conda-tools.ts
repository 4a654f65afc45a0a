import { join } from 'node:path';
import { runTool } from '../../../scripts/image/tools.ts';
import { cached } from './cache.ts';

const VERSIONS = { crane: '0.21.6', syft: '1.44.0', cosign: '3.0.4' };

/** A cached folder that holds just this program, from conda-forge. */
export function condaTool(name: keyof typeof VERSIONS): Promise<string> {
  return cached(name, [VERSIONS[name]], async (target, scratch) => {
    const prefix = join(scratch, 'packages');
    await runTool(`fetch ${name}`, 'micromamba', [
      ...['create', '--yes', '--quiet', '--no-deps', '--override-channels', '--channel', 'conda-forge'],
      ...['--prefix', prefix, `${name}=${VERSIONS[name]}`],
    ]);
    await runTool(`keep ${name}`, 'cp', [join(prefix, 'bin', name), target]);
  });
}
