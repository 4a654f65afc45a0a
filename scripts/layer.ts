import { Command } from 'commander';
import { layerFolder } from '../src/workstation/adopt/layer.ts';
import { writeLayerFiles } from './image/layer-files.ts';

const { output } = new Command('scripts/layer.ts')
  .description('Build the layer that `bootstrapctl adopt` adds to a stock image, with its checksum and SBOM.')
  .option('--output <folder>', 'where to write the three files', layerFolder)
  .parse()
  .opts<{ output: string }>();

try {
  const { layer, checksum, sbom, digest, diffId } = await writeLayerFiles(output);
  console.log([layer, checksum, sbom, `digest   ${digest}`, `diff ID  ${diffId}`].join('\n'));
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exitCode = 1;
}
