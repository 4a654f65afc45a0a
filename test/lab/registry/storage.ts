import { createHash } from 'node:crypto';
import { mkdir, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { writeFiles } from '../parts/debian.ts';
import type { Layer } from './layers.ts';

export interface Image {
  /** The lowest first. */
  layers: Layer[];
  /** `Cmd`, `Env` and so on. */
  config: object;
}

const OCI = 'application/vnd.oci.image';

const asPath = (digest: string) => digest.replace(':', '/');

function describe(text: string): { digest: string; size: number } {
  return { digest: `sha256:${createHash('sha256').update(text).digest('hex')}`, size: Buffer.byteLength(text) };
}

/** The files of docker-registry. Layers are links into the cache, so adding an image copies nothing. */
export class Storage {
  readonly #root: string;

  constructor(folder: string) {
    this.#root = join(folder, 'docker/registry/v2');
  }

  async add(repository: string, tag: string, { layers, config }: Image): Promise<void> {
    const rootfs = { type: 'layers', diff_ids: layers.map(({ diffId }) => diffId) };
    const configText = JSON.stringify({ architecture: 'amd64', os: 'linux', config, rootfs });
    const configBlob = describe(configText);
    const manifestText = JSON.stringify({
      schemaVersion: 2,
      mediaType: `${OCI}.manifest.v1+json`,
      config: { mediaType: `${OCI}.config.v1+json`, ...configBlob },
      layers: layers.map(({ digest, size }) => ({ mediaType: `${OCI}.layer.v1.tar+gzip`, digest, size })),
    });
    const manifestDigest = describe(manifestText).digest;

    for (const layer of layers) await this.#link(layer);
    await writeFiles(this.#root, {
      [this.#blob(configBlob.digest)]: configText,
      [this.#blob(manifestDigest)]: manifestText,
    });
    const blobLinks = [configBlob, ...layers].map(({ digest }) => [`_layers/${asPath(digest)}/link`, digest]);
    await writeFiles(join(this.#root, 'repositories', repository), {
      ...Object.fromEntries(blobLinks),
      [`_manifests/revisions/${asPath(manifestDigest)}/link`]: manifestDigest,
      [`_manifests/tags/${tag}/current/link`]: manifestDigest,
    });
  }

  remove(repository: string, tag: string): Promise<void> {
    return rm(join(this.#root, 'repositories', repository, '_manifests/tags', tag), { recursive: true });
  }

  async #link({ digest, file }: Layer): Promise<void> {
    const path = join(this.#root, this.#blob(digest));
    const isNew = await mkdir(dirname(path), { recursive: true });
    if (isNew) await symlink(file, path);
  }

  #blob(digest: string): string {
    const hex = digest.slice('sha256:'.length);
    return `blobs/sha256/${hex.slice(0, 2)}/${hex}/data`;
  }
}
