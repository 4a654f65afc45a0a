import { copyFile, mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { layerFileName } from '../../src/workstation/adopt/layer.ts';
import { digestOf } from '../../src/workstation/adopt/oci.ts';
import { writeLayer } from './layer.ts';
import { inTemporaryFolder, runTool } from './tools.ts';

export interface LayerFiles {
  layer: string;
  checksum: string;
  sbom: string;
  /** Of the gzip file, as an image's manifest names it. */
  digest: string;
  /** Of the archive inside, as an image's config names it. */
  diffId: string;
}

/** Writes the layer, its checksum and its SBOM into `folder`. A layer that is up to date is not compressed again. */
export function writeLayerFiles(folder: string): Promise<LayerFiles> {
  const layer = join(folder, layerFileName);
  const checksum = `${layer}.sha256`;
  const sbom = layer.replace(/\.tar\.gz$/, '.cdx.json');

  return inTemporaryFolder(async (work) => {
    const archive = join(work, 'layer.tar');
    const sbomText = await writeLayer(archive);
    const diffId = digestOf(await readFile(archive));
    await mkdir(folder, { recursive: true });
    if ((await diffIdOf(layer)) !== diffId) await compress(archive, layer);

    const digest = digestOf(await readFile(layer));
    await writeFile(checksum, `${digest.replace('sha256:', '')}  ${basename(layer)}\n`);
    await writeFile(sbom, sbomText);
    return { layer, checksum, sbom, digest, diffId };
  });
}

/** Undefined for a file that is missing or damaged. */
function diffIdOf(layer: string): Promise<string | undefined> {
  return readFile(layer)
    .then((bytes) => digestOf(gunzipSync(bytes)))
    .catch(() => undefined);
}

/** The gzip program gives the same bytes on every machine. Node's zlib differs between its builds. */
async function compress(archive: string, target: string): Promise<void> {
  await runTool('compress the layer', 'gzip', ['--no-name', archive]);
  const partial = `${target}.${process.pid}.partial`;
  await copyFile(`${archive}.gz`, partial);
  await rename(partial, target);
}
