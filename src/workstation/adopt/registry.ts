import * as z from 'zod';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { errorMessage } from '../../system/errors.ts';
import { partsOf } from '../bundles/image.ts';
import { type Crane, NotFoundError } from './crane.ts';
import { configSchema, digestOf, indexSchema, isForNodes, manifestSchema, type RemoteImage } from './oci.ts';

/** What adopting needs of registries. Every image name includes its registry. */
export class Registries {
  readonly #crane: Crane;

  constructor(crane: Crane) {
    this.#crane = crane;
  }

  /** Undefined only if the registry says that there is no such image. */
  async digestOf(name: string): Promise<string | undefined> {
    const manifest = await this.#manifestIfAny(name);
    return manifest && digestOf(manifest);
  }

  /** Undefined only if the registry says that there is no such image. */
  async find(name: string): Promise<RemoteImage | undefined> {
    const top = await this.#manifestIfAny(name);
    if (!top) return undefined;
    const { manifests } = parse(name, top, indexSchema.partial());
    const chosen = manifests?.find(({ platform }) => isForNodes(platform));
    if (manifests && !chosen) throw unusable(name, 'It has no image for linux/amd64.');

    const manifestBytes = chosen ? await this.#read('manifest', atDigest(name, chosen.digest)) : top;
    const manifest = parse(name, manifestBytes, manifestSchema);
    const config = parse(name, await this.#read('blob', atDigest(name, manifest.config.digest)), configSchema);
    if (!isForNodes(config)) throw unusable(name, `It is for ${config.os}/${config.architecture}, not linux/amd64.`);
    return { name, digest: digestOf(top), manifestDigest: digestOf(manifestBytes), manifest, config };
  }

  /** Downloads an image into an OCI layout. */
  async pull({ name, manifestDigest }: RemoteImage, layout: string): Promise<void> {
    const operands = [atDigest(name, manifestDigest), layout];
    const command = ['pull', '--format', 'oci'];
    await this.#crane({ purpose: 'download', subject: name, command, operands, movesLayers: true });
  }

  /** Uploads the one image of an OCI layout to the repository of `name`, under no tag. */
  async push(layout: string, name: string, digest: string): Promise<void> {
    const operands = [layout, atDigest(name, digest)];
    await this.#crane({ purpose: 'push', subject: name, command: ['push'], operands, movesLayers: true });
  }

  /** Points the tag of `name` at an image that its repository already has. */
  async tag(name: string, digest: string): Promise<void> {
    const operands = [atDigest(name, digest), partsOf(name).tag ?? ''];
    await this.#crane({ purpose: 'tag', subject: name, command: ['tag'], operands });
  }

  /** Downloads a layer from the repository of `name`. crane fails unless it has this digest. */
  async checkLayer(name: string, digest: string): Promise<void> {
    const operands = [atDigest(name, digest)];
    await this.#crane({ purpose: 'download', subject: name, command: ['blob'], operands, movesLayers: true });
  }

  async #manifestIfAny(name: string): Promise<Buffer | undefined> {
    try {
      return await this.#read('manifest', name);
    } catch (error) {
      if (error instanceof NotFoundError) return undefined;
      throw error;
    }
  }

  #read(command: 'manifest' | 'blob', name: string): Promise<Buffer> {
    return this.#crane({ purpose: 'read', subject: name, command: [command], operands: [name] });
  }
}

function atDigest(name: string, digest: string): string {
  const { host, path } = partsOf(name);
  return `${host}/${path}@${digest}`;
}

function parse<T>(name: string, bytes: Buffer, schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(bytes.toString()));
  } catch (cause) {
    const reason = cause instanceof z.ZodError ? z.prettifyError(cause).replace(/\s+/g, ' ') : errorMessage(cause);
    throw unusable(name, `It is not a container image: ${reason}`, { cause });
  }
}

function unusable(name: string, seen: string, options?: ErrorOptions): DiagnosedError {
  return new DiagnosedError(diagnose('adopt-image-unusable', seen, { place: name }), options);
}
