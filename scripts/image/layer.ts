import { cp, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import packageJson from '../../package.json' with { type: 'json' };
import { layerPaths } from '../../src/workstation/adopt/layer.ts';
import { type BundledPackage, bundleProgram, PROJECT_ROOT } from './bundle.ts';
import { NODE_HOME, nodeRuntime, runNode } from './node-runtime.ts';
import { recordedPackages } from './package-records.ts';
import { sbomOf } from './sbom.ts';
import { inTemporaryFolder, runTool } from './tools.ts';

const { home, launcher } = layerPaths;

/** Writes what the image adds to its base as a tar archive, whose bytes depend only on the sources. Returns its SBOM. */
export async function writeLayer(archive: string): Promise<string> {
  const runtime = await nodeRuntime();
  return inTemporaryFolder(async (root) => {
    const npm = await bundleProgram(join(root, home, 'program'));
    const { name, version, description, license, type } = packageJson;
    await writeJson(join(root, layerPaths.identity), { name, version, description, license, type });
    await writeNpmRecords(join(root, home, 'program/bundled'), npm);
    await cp(runtime, join(root, NODE_HOME), { recursive: true });
    await cp(join(PROJECT_ROOT, 'LICENSE'), join(root, home, 'LICENSE'));
    await cp(join(PROJECT_ROOT, 'container/bootstrapctl'), join(root, launcher));

    const sbom = sbomOf({ native: await recordedPackages(runtime), nodeVersions: await versionsOf(runtime), npm });
    await writeFile(join(root, home, 'sbom.cdx.json'), sbom);
    await runTool('pack the layer', 'tar', [
      ...['--create', '--file', archive, '--directory', root, '--format=gnu', '--sort=name', '--mtime=@0'],
      ...['--owner=0', '--group=0', '--numeric-owner', '--mode=u=rwX,go=rX,a-s', home, launcher],
    ]);
    return sbom;
  });
}

/** A scanner finds an npm package by its package.json, which bundling leaves behind. */
async function writeNpmRecords(folder: string, packages: BundledPackage[]): Promise<void> {
  for (const bundled of packages) {
    const own = join(folder, `${bundled.name}@${bundled.version}`);
    await mkdir(own, { recursive: true });
    await writeJson(join(own, 'package.json'), bundled);
  }
}

async function versionsOf(runtime: string): Promise<Record<string, string>> {
  return JSON.parse(
    await runNode('ask Node for its versions', runtime, ['--print', 'JSON.stringify(process.versions)']),
  );
}

function writeJson(file: string, value: object): Promise<void> {
  return writeFile(file, `${JSON.stringify(value, undefined, 2)}\n`);
}
