import { gunzipSync } from 'node:zlib';
import { parseTar } from 'nanotar';
import { digestOf } from './oci.ts';

export type Archive = {
  /** By path, without a leading `./` or a trailing `/`. */
  files: Map<string, Uint8Array>;
  diffId: () => string;
};

const largestArchive = 1_000_000_000;

/** Unpacks a gzipped layer in memory. */
export function readArchive(compressed: Buffer): Archive {
  const bytes = gunzipSync(compressed, { maxOutputLength: largestArchive });
  // nanotar reads the whole ArrayBuffer, which a small Buffer shares with others.
  const own = bytes.byteLength === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);
  const entries = parseTar(own).map(({ name, data }) => {
    const path = name.replace(/^\.\/|\/$/g, '');
    return [path, data ?? new Uint8Array()] as const;
  });
  return { files: new Map(entries), diffId: () => digestOf(bytes) };
}
