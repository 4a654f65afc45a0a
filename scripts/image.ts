import { Command, Option } from 'commander';
import { buildImage, type ImageOptions } from './image/build.ts';
import { BUILDERS } from './image/builders.ts';

const options = new Command('scripts/image.ts')
  .description('Add bootstrapctl to a stock kubeadm-bootstrap image.')
  .option('--base <image>', 'the stock image of your EKS Anywhere release')
  .option('--image <name>', 'the name to give the result')
  .option('--set <name=value...>', 'settings to bake into the image')
  .addOption(new Option('--builder <name>', 'by default, the first that works').choices(BUILDERS).env('BUILDER'))
  .option('--storage <folder>', 'a private image store for Podman or buildah')
  .option('--output <destination>', 'also export to oci-archive:FILE or oci:FOLDER')
  .parse()
  .opts<ImageOptions>();

try {
  console.log(`Built ${options.image} with ${await buildImage(options)}.`);
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exitCode = 1;
}
