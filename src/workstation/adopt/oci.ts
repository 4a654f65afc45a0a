import { createHash } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { parseTar } from 'nanotar';
import * as z from 'zod';

const descriptorSchema = z.looseObject({
  mediaType: z.string(),
  digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
  size: z.number(),
});

const platformSchema = z.object({ os: z.string(), architecture: z.string() });

export const indexSchema = z.object({
  manifests: z.array(descriptorSchema.extend({ platform: platformSchema.optional() })),
});

export const manifestSchema = z.object({
  mediaType: z.string().default('application/vnd.oci.image.manifest.v1+json'),
  config: descriptorSchema,
  layers: z.array(descriptorSchema),
});

const words = z.array(z.string()).nullish();

/** Unknown keys are kept, because our image inherits them. */
export const configSchema = z.looseObject({
  ...platformSchema.shape,
  config: z
    .looseObject({ Env: words, Entrypoint: words, Cmd: words, Labels: z.record(z.string(), z.string()).nullish() })
    .default({}),
  rootfs: z.looseObject({ diff_ids: z.array(z.string()) }),
  history: z.array(z.unknown()).nullish(),
});

export type Config = z.infer<typeof configSchema>;

/** An image for x86-64 Linux, as a registry serves it. */
export type RemoteImage = {
  /** The name that was looked up. */
  name: string;
  /** What that name resolves to: an index of platforms, or the manifest itself. */
  digest: string;
  manifestDigest: string;
  manifest: z.infer<typeof manifestSchema>;
  config: Config;
};

export function digestOf(bytes: Uint8Array | string): string {
  return `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
}

/** The start of a digest, for messages. */
export function short(digest: string | undefined): string {
  return digest?.slice(0, 'sha256:'.length + 12) ?? 'nothing';
}

export function isForNodes(platform: z.infer<typeof platformSchema> | undefined): boolean {
  return platform?.os === 'linux' && platform.architecture === 'amd64';
}

/** Layers are compared by their unpacked content, since a copy through Docker may compress them anew. */
function beginsWith(image: RemoteImage, base: RemoteImage): boolean {
  return base.config.rootfs.diff_ids.every((id, index) => image.config.rootfs.diff_ids[index] === id);
}

export function isBuiltOn(image: RemoteImage, base: RemoteImage): boolean {
  return beginsWith(image, base) && !beginsWith(base, image);
}

/** Unpacks a gzipped layer in memory. The paths of its files have no leading `./` or trailing `/`. */
export function unpackLayer(compressed: Buffer): { tar: Buffer; files: Map<string, Uint8Array> } {
  const tar = gunzipSync(compressed, { maxOutputLength: 1_000_000_000 });
  // nanotar reads the whole ArrayBuffer, which a small Buffer shares with others.
  const entries = parseTar(tar.byteLength === tar.buffer.byteLength ? tar : new Uint8Array(tar));
  const files = new Map(entries.map(({ name, data }) => [name.replace(/^\.\/|\/$/g, ''), data ?? new Uint8Array()]));
  return { tar, files };
}
