import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import packageJson from '../../package.json' with { type: 'json' };
import { bakedEnvironment } from '../../src/workstation/adopt/baked-settings.ts';
import { BUILD_COMMANDS, BUILDERS, type Builder, firstWorkingBuilder, storageFlags } from './builders.ts';
import { PROJECT_ROOT } from './bundle.ts';
import { writeLayer } from './layer.ts';
import { inTemporaryFolder, runTool } from './tools.ts';

export interface ImageOptions {
  /** The stock image, as the builder's FROM takes it. */
  base: string;
  /** The name to give the result. */
  image: string;
  /** Settings to bake in, each as `name=value`. */
  set?: string[];
  /** By default, the first that works. */
  builder?: Builder;
  /** A folder for a private image store; `storageFlags` reaches it. Not with Docker. */
  storage?: string;
  /** Also export the image, as `oci-archive:FILE[:NAME]` or `oci:FOLDER[:NAME]`. Not with Docker. */
  output?: string;
}

/** Builds container/Containerfile, and returns the builder that did it. */
export async function buildImage(options: ImageOptions): Promise<Builder> {
  const { base, image, storage, output } = options;
  if (!base) throw new Error('no base image: give the stock kubeadm-bootstrap image of your release as BASE');
  if (!image) throw new Error('no name for the image: give one as IMAGE');
  if (output && !/^oci(-archive)?:./.test(output)) {
    throw new Error(`output must be oci-archive:FILE or oci:FOLDER, not "${output}"`);
  }
  const environment = bakedEnvironment(options.set ?? []);
  const builder = await firstWorkingBuilder(candidateBuilders(options), storage);

  await inTemporaryFolder(async (context) => {
    await writeLayer(join(context, 'layer.tar'));
    const containerfile = join(context, 'Containerfile');
    await writeFile(containerfile, await containerfileWith(environment));
    const buildArgs = [`BASE=${base}`, `VERSION=${packageJson.version}`, `DESCRIPTION=${packageJson.description}`];
    await runTool(`build ${image} on ${base}`, builder, [
      ...storageFlags(storage),
      ...BUILD_COMMANDS[builder],
      ...['--platform', 'linux/amd64', '--file', containerfile, '--tag', image],
      ...buildArgs.flatMap((arg) => ['--build-arg', arg]),
      context,
    ]);
  });
  if (output) await runTool(`export ${image}`, builder, [...storageFlags(storage), 'push', '--quiet', image, output]);
  return builder;
}

/** Docker's build has no flag that sets a variable in the image. A valid setting has nothing that needs quotes. */
async function containerfileWith(environment: string[]): Promise<string> {
  const text = await readFile(join(PROJECT_ROOT, 'container/Containerfile'), 'utf8');
  return text + environment.map((variable) => `ENV ${variable}\n`).join('');
}

function candidateBuilders({ builder, storage, output }: ImageOptions): readonly Builder[] {
  if (!storage && !output) return builder ? [builder] : BUILDERS;
  if (builder === 'docker') throw new Error('a private store or an OCI output needs Podman or buildah, not Docker');
  return builder ? [builder] : ['buildah', 'podman'];
}
