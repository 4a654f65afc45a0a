import { mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { DiagnosedError } from '../../diagnoses/diagnosis.ts';
import { errorMessage } from '../../system/errors.ts';
import { failure } from '../bundles/failure.ts';
import { parseImage } from '../bundles/image.ts';
import { type Crane, NotFoundError, openCrane, type RegistryAccess } from './crane.ts';
import { configSchema, digestOf, indexSchema, isForNodes, manifestSchema, type RemoteImage } from './oci.ts';

const interruptions = ['SIGINT', 'SIGTERM'] as const;

/** Whole images are downloaded to a temporary folder, so it is removed after Ctrl-C too. */
export async function withRegistries<T>(access: RegistryAccess, use: (open: Registries) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), 'bootstrapctl-adopt-'));
  const remove = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  const exit = (signal: (typeof interruptions)[number]): void => {
    // Registered last, this runs after the handler with which execa ends crane.
    process.once('exit', remove);
    process.exit(128 + constants.signals[signal]);
  };
  if (!access.signal) for (const signal of interruptions) process.on(signal, exit);
  try {
    return await use(new Registries(await openCrane(folder, access), folder));
  } finally {
    for (const signal of interruptions) process.off(signal, exit);
    remove();
  }
}

/** What adopting needs of registries. Every image name includes its registry. */
export class Registries {
  readonly #crane: Crane;
  readonly #folder: string;

  constructor(crane: Crane, folder: string) {
    this.#crane = crane;
    this.#folder = folder;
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

  /** Whether an image that exists is withheld from a client without a login. Some registries then deny that it exists. */
  async needsLogin(name: string): Promise<boolean> {
    try {
      await this.#crane({ subject: name, command: ['manifest'], operands: [name], anonymous: true });
      return false;
    } catch (error) {
      const isRefusal = error instanceof DiagnosedError && /-(?:login|denied|blocked)$/.test(error.diagnosis.id);
      if (isRefusal || error instanceof NotFoundError) return true;
      throw error;
    }
  }

  /** Downloads an image into a new OCI layout, and returns the layout's path. */
  async pull({ name, manifestDigest }: RemoteImage): Promise<string> {
    const layout = join(mkdtempSync(join(this.#folder, 'image-')), 'layout');
    const operands = [atDigest(name, manifestDigest), layout];
    await this.#crane({ subject: name, command: ['pull', '--format', 'oci'], operands, movesLayers: true });
    return layout;
  }

  /** Uploads the one image of an OCI layout to the repository of `name`, under no tag. */
  async push(layout: string, name: string, digest: string): Promise<void> {
    await this.#crane({
      subject: name,
      command: ['push'],
      operands: [layout, atDigest(name, digest)],
      movesLayers: true,
    });
  }

  /** Points the tag of `name` at an image that its repository already has. */
  async tag(name: string, digest: string): Promise<void> {
    await this.#crane({
      subject: name,
      command: ['tag'],
      operands: [atDigest(name, digest), parseImage(name).tag ?? ''],
    });
  }

  /** Downloads a layer from the repository of `name`. crane fails unless it has this digest. */
  async checkLayer(name: string, digest: string): Promise<void> {
    await this.#crane({ subject: name, command: ['blob'], operands: [atDigest(name, digest)], movesLayers: true });
  }

  #manifestIfAny(name: string): Promise<Buffer | undefined> {
    return this.#read('manifest', name).catch((error: unknown) => {
      if (error instanceof NotFoundError) return undefined;
      throw error;
    });
  }

  #read(command: 'manifest' | 'blob', name: string): Promise<Buffer> {
    return this.#crane({ subject: name, command: [command], operands: [name] });
  }
}

function atDigest(name: string, digest: string): string {
  const { host, path } = parseImage(name);
  return `${host}/${path}@${digest}`;
}

function parse<T>(name: string, bytes: Buffer, schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(bytes.toString()));
  } catch (cause) {
    const reason = cause instanceof z.ZodError ? z.prettifyError(cause).replace(/\s+/g, ' ') : errorMessage(cause);
    throw unusable(name, `It is not a container image: ${reason}`, cause);
  }
}

function unusable(name: string, seen: string, cause?: unknown): Error {
  return failure('adopt-image-unusable', seen, name, cause);
}
