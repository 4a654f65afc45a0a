import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import * as z from 'zod';
import packageJson from '../../../package.json' with { type: 'json' };
import { decodeText, readBounded, shown } from '../../input/text.ts';
import { errorMessage } from '../../system/errors.ts';
import { failure } from '../bundles/failure.ts';
import { digestOf, short, unpackLayer } from './oci.ts';

/** What `make layer` puts where, as paths in the layer's archive. */
export const layerPaths = {
  home: 'opt/bootstrapctl',
  launcher: 'usr/local/bin/bootstrapctl',
  /** Gives the version, description and licence for the image's labels. */
  identity: 'opt/bootstrapctl/program/package.json',
};

/** Where `make layer` writes, within a checkout. */
export const layerFolder = 'build/layer';
export const layerFileName = `bootstrapctl-layer-${packageJson.version}.tar.gz`;

const identitySchema = z.object({
  // The version becomes part of a tag.
  version: z.string().regex(/^\w[\w.+-]{0,30}$/),
  description: z.string(),
  license: z.string(),
});

export type Layer = z.infer<typeof identitySchema> & { bytes: Buffer; digest: string; diffId: string };

const id = 'adopt-layer-unusable';
const largestLayer = 200_000_000;

/** Reads what `make layer` wrote, and compares it with the checksum beside it. */
export async function readLayer(file: string): Promise<Layer> {
  const bytes = await attempt(file, 'It cannot be read', () => readSmallFile(file));
  const digest = digestOf(bytes);
  const given = await readChecksum(`${file}.sha256`);
  if (digest !== given) throw failure(id, `It has ${short(digest)}, but its checksum file says ${short(given)}.`, file);

  const { tar, files } = await attempt(file, 'It is not a tar archive in gzip', async () => unpackLayer(bytes));
  const { home, launcher, identity } = layerPaths;
  const missing = [launcher, identity].find((path) => !files.has(path));
  if (missing) throw failure(id, `It is not a layer of bootstrapctl: it has no /${missing}.`, file);
  const stray = [...files.keys()].find((path) => path !== launcher && !`${path}/`.startsWith(`${home}/`));
  if (stray !== undefined) throw failure(id, `It has /${shown(stray)}, which is no part of bootstrapctl.`, file);
  const text = Buffer.from(files.get(identity) ?? []).toString();
  const labels = await attempt(file, `Its /${identity} is unusable`, async () =>
    identitySchema.parse(JSON.parse(text)),
  );
  return { ...labels, bytes, digest, diffId: digestOf(tar) };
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
  if (!digest) throw failure(id, 'It holds no SHA-256 checksum.', file);
  if (others.length > 0) throw failure(id, 'It holds more than one SHA-256 checksum.', file);
  return `sha256:${digest}`;
}

function attempt<T>(file: string, problem: string, work: () => Promise<T>): Promise<T> {
  return work().catch((cause: unknown) => {
    throw failure(id, `${problem}: ${errorMessage(cause).replace(/\s+/g, ' ').replace(/\.$/, '')}.`, file, cause);
  });
}

/** Does what `make layer` does, if this program runs from a checkout. Returns the layer's path. */
export async function buildLayerInCheckout(report: (line: string) => void, root = packageRoot()): Promise<string> {
  const script = 'scripts/layer.ts';
  if (!existsSync(join(root, script))) {
    throw failure('adopt-layer-missing', 'No --layer was given, and this copy of bootstrapctl is not in a checkout.');
  }
  report('Building the layer from this checkout.');
  const options = { cwd: root, stdin: 'ignore', reject: false } as const;
  const result = await execa(process.execPath, ['--import', 'tsx', script], options);
  if (!result.failed) return join(root, layerFolder, layerFileName);
  const reason = /^error.*/im.exec(result.stderr)?.[0] ?? result.shortMessage;
  throw failure('adopt-layer-missing', `Building it failed: ${reason}`, undefined, result);
}

/** The bundle in dist/ and the sources lie at different depths. */
function packageRoot(folder = import.meta.dirname): string {
  const isRoot = existsSync(join(folder, 'package.json')) || dirname(folder) === folder;
  return isRoot ? folder : packageRoot(dirname(folder));
}
