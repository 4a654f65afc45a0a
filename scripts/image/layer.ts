import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { bundleProgram, PROJECT_ROOT } from './bundle.ts';
import { NODE_HOME, nodeRuntime } from './node-runtime.ts';
import { inTemporaryFolder, runTool } from './tools.ts';

const HOME = 'opt/bootstrapctl';
const LAUNCHER = 'usr/local/bin/bootstrapctl';

/** Writes what the image adds to its base as a tar archive, whose bytes depend only on the sources. */
export async function writeLayer(archive: string): Promise<void> {
  const runtime = await nodeRuntime();
  await inTemporaryFolder(async (root) => {
    const program = join(root, HOME, 'program');
    await bundleProgram(program);
    await writeFile(join(program, 'package.json'), '{ "type": "module" }\n');
    await cp(runtime, join(root, NODE_HOME), { recursive: true });
    await cp(join(PROJECT_ROOT, 'LICENSE'), join(root, HOME, 'LICENSE'));
    await cp(join(PROJECT_ROOT, 'container/bootstrapctl'), join(root, LAUNCHER));
    await runTool('pack the layer', 'tar', [
      ...['--create', '--file', archive, '--directory', root, '--format=gnu', '--sort=name', '--mtime=@0'],
      ...['--owner=0', '--group=0', '--numeric-owner', '--mode=u=rwX,go=rX,a-s', HOME, LAUNCHER],
    ]);
  });
}
