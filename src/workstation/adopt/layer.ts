import { readFile, stat } from 'node:fs/promises';
import * as z from 'zod';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { decodeText, readBounded, shown } from '../../input/text.ts';
import { errorMessage } from '../../system/errors.ts';
import { type Archive, readArchive } from './archive.ts';
import { layerPaths } from './contents.ts';
import { digestOf, short } from './oci.ts';

const identitySchema = z.object({
  // The version becomes part of a tag.
  version: z.string().regex(/^\w[\w.+-]{0,30}$/),
  description: z.string(),
  license: z.string(),
});

export type Layer = z.infer<typeof identitySchema> & { bytes: Buffer; digest: string; diffId: string };

const largestLayer = 200_000_000;

/** Reads what `make layer` wrote, and holds it to the checksum beside it. */
export async function readLayer(file: string): Promise<Layer> {
  const bytes = await attempt(file, 'It cannot be read', () => readSmallFile(file));
  const digest = digestOf(bytes);
  const expected = await readChecksum(`${file}.sha256`);
  if (digest !== expected)
    throw unusable(file, `It has ${short(digest)}, but its checksum file says ${short(expected)}.`);

  const archive = await attempt(file, 'It is not a tar archive in gzip', async () => readArchive(bytes));
  return { ...(await identityOf(file, archive)), bytes, digest, diffId: archive.diffId() };
}

async function readSmallFile(file: string): Promise<Buffer> {
  const info = await stat(file);
  if (!info.isFile()) throw new Error('it is not a regular file');
  if (info.size > largestLayer) throw new Error(`it is larger than ${largestLayer / 1e6} MB`);
  return readFile(file);
}

/** The file may come from sha256sum, shasum, openssl or PowerShell. Each prints the digest as one word. */
async function readChecksum(file: string): Promise<string> {
  const text = await attempt(file, 'The checksum cannot be read', async () => decodeText(await readBounded(file)));
  const [digest, ...others] = new Set(text.toLowerCase().match(/\b[0-9a-f]{64}\b/g));
  if (!digest) throw unusable(file, 'It holds no SHA-256 checksum.');
  if (others.length > 0) throw unusable(file, 'It holds more than one SHA-256 checksum.');
  return `sha256:${digest}`;
}

async function identityOf(file: string, { files }: Archive): Promise<z.infer<typeof identitySchema>> {
  const { home, launcher, identity } = layerPaths;
  const missing = [launcher, identity].find((path) => !files.has(path));
  if (missing) throw unusable(file, `It is not a layer of bootstrapctl: it has no /${missing}.`);
  const stray = [...files.keys()].find((path) => path !== launcher && !`${path}/`.startsWith(`${home}/`));
  if (stray !== undefined) throw unusable(file, `It has /${shown(stray)}, which is no part of bootstrapctl.`);
  const text = Buffer.from(files.get(identity) ?? []).toString();
  return attempt(file, `Its /${identity} is unusable`, async () => identitySchema.parse(JSON.parse(text)));
}

async function attempt<T>(file: string, failure: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw unusable(file, `${failure}: ${errorMessage(cause).replace(/\s+/g, ' ').replace(/\.$/, '')}.`, { cause });
  }
}

function unusable(file: string, seen: string, options?: ErrorOptions): DiagnosedError {
  return new DiagnosedError(diagnose('adopt-layer-unusable', seen, { place: file }), options);
}
