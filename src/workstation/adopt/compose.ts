import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Layer } from './layer.ts';
import { type Config, digestOf, type RemoteImage } from './oci.ts';

/** What we add to every base. */
export type Addition = { layer: Layer; environment: string[] };

/** Our image, worked out without any upload. The same inputs always give the same digest. */
export type OurImage = { digest: string; mediaType: string; manifest: string; config: string; layer: Layer };

const labelPrefix = 'org.opencontainers.image.';
const title = 'bootstrapctl';
const epoch = '1970-01-01T00:00:00Z';

export function labelOf({ config }: RemoteImage, label: 'title' | 'version' | 'base.name'): string | undefined {
  return config.config.Labels?.[labelPrefix + label];
}

export function isOurs(image: RemoteImage): boolean {
  return labelOf(image, 'title') === title;
}

/** Does what container/Containerfile does. `crane mutate` orders variables at random, so its digests would vary. */
export function compose(base: RemoteImage, stockName: string, addition: Addition): OurImage {
  const { layer } = addition;
  const config = JSON.stringify(configOn(base.config, stockName, addition));
  const { mediaType } = base.manifest;
  const layerType = mediaType.includes('docker')
    ? 'application/vnd.docker.image.rootfs.diff.tar.gzip'
    : 'application/vnd.oci.image.layer.v1.tar+gzip';
  const manifest = JSON.stringify({
    schemaVersion: 2,
    mediaType,
    config: { mediaType: base.manifest.config.mediaType, digest: digestOf(config), size: Buffer.byteLength(config) },
    layers: [...base.manifest.layers, { mediaType: layerType, digest: layer.digest, size: layer.bytes.length }],
  });
  return { digest: digestOf(manifest), mediaType, manifest, config, layer };
}

function configOn(base: Config, stockName: string, { layer, environment }: Addition): Config {
  const nameOf = (variable: string): string | undefined => variable.split('=')[0];
  const bakedNames = environment.map(nameOf);
  const inherited = (base.config.Env ?? []).filter((variable) => !bakedNames.includes(nameOf(variable)));
  return {
    ...base,
    config: {
      ...base.config,
      Env: [...inherited, ...environment],
      Entrypoint: undefined,
      Cmd: ['bootstrapctl', 'run'],
      Labels: {
        ...base.config.Labels,
        [`${labelPrefix}title`]: title,
        [`${labelPrefix}description`]: layer.description,
        [`${labelPrefix}version`]: layer.version,
        [`${labelPrefix}licenses`]: layer.license,
        [`${labelPrefix}base.name`]: stockName,
      },
    },
    rootfs: { ...base.rootfs, diff_ids: [...base.rootfs.diff_ids, layer.diffId] },
    // A history must have an entry for every layer, or none at all.
    history: base.history?.length ? [...base.history, { created: epoch, created_by: 'bootstrapctl adopt' }] : undefined,
  };
}

export function blobPath(layout: string, digest: string): string {
  return join(layout, 'blobs', ...digest.split(':'));
}

/** Turns an OCI layout that holds the base into one whose only image is ours. */
export async function writeOnto(layout: string, image: OurImage): Promise<void> {
  const { digest, mediaType, manifest, config, layer } = image;
  await mkdir(join(layout, 'blobs/sha256'), { recursive: true });
  for (const blob of [layer.bytes, config, manifest]) await writeFile(blobPath(layout, digestOf(blob)), blob);
  const index = { schemaVersion: 2, manifests: [{ mediaType, digest, size: Buffer.byteLength(manifest) }] };
  await writeFile(join(layout, 'index.json'), JSON.stringify(index));
}
