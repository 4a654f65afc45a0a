import { readFile } from 'node:fs/promises';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { errorMessage } from '../../system/errors.ts';
import { failure } from '../bundles/failure.ts';
import { parseImage, stockTagOf } from '../bundles/image.ts';
import { type BundleEntry, selectOne } from '../bundles/manifest.ts';
import { blobPath, isOurs, labelOf } from './compose.ts';
import { inMirror, keptName } from './names.ts';
import { isBuiltOn, type RemoteImage, short, unpackLayer } from './oci.ts';
import type { Registries } from './registry.ts';

/** A stock image as the manifest describes it. */
export type Stock = Pick<BundleEntry, 'version' | 'image' | 'digest'>;

const stockCommand = '/bottlerocket-bootstrap';
const kubeadmPath = 'opt/bin/kubeadm';

/** The manifest's entry for a version, which must name the stock image of that version. */
export function stockEntry(entries: BundleEntry[], version: string): BundleEntry {
  const entry = selectOne(entries, version);
  const minor = stockTagOf(entry.image)?.minor;
  if (minor === version) return entry;
  const what = minor ? `the stock image of ${minor}` : 'not a stock image with a tag';
  throw notStock(entry.image, `The manifest gives it for Kubernetes ${version}, but it is ${what}.`);
}

/** What a stock name serves, and the stock image. They differ where a mirror serves our image under that name. */
export type FoundStock = { stock: Stock; served: RemoteImage; base: RemoteImage };

/** Reads the stock image from its own registry, or from a mirror. */
export async function findStock(registries: Registries, stock: Stock, mirror?: string): Promise<FoundStock> {
  const name = mirror ? inMirror(stock.image, mirror) : stock.image;
  const served = await registries.find(name);
  if (!served) throw failure('adopt-stock-missing', `The registry has no ${name}.`);
  const base = isOurs(served) ? await findKeptStock(registries, stock, served) : served;
  assertStartsStock(base);
  // `import images` keeps one platform of each image, so a mirror's digests are not the manifest's.
  if (!mirror && stock.digest && !hasStockDigest(stock, base)) {
    const seen = `It has the digest ${short(base.digest)}, but the manifest gives ${short(stock.digest)}.`;
    const cure = "Give the release's own manifest. If this registry is a mirror, name it with --from.";
    throw new DiagnosedError(diagnose('adopt-base-not-stock', seen, { place: base.name, cure }));
  }
  return { stock, served, base };
}

/** The stock image that was put aside when ours took its name. */
export async function findKeptStock(registries: Registries, stock: Stock, served: RemoteImage): Promise<RemoteImage> {
  const builtOn = labelOf(served, 'base.name') ?? '';
  if (stockTagOf(builtOn) && parseImage(builtOn).tag !== parseImage(stock.image).tag) {
    throw notStock(served.name, `It holds a bootstrapctl that was built on ${builtOn}.`);
  }
  const name = keptName(served.name);
  const kept = await registries.find(name);
  if (kept && !isOurs(kept) && isBuiltOn(served, kept)) return kept;
  const seen = `${served.name} already holds bootstrapctl, and ${name} ${kept ? 'is not its base' : 'is missing'}.`;
  throw failure('adopt-stock-missing', seen);
}

export function startsStock({ config: { config } }: RemoteImage): boolean {
  return [...(config.Entrypoint ?? []), ...(config.Cmd ?? [])][0] === stockCommand;
}

export function assertStartsStock(image: RemoteImage): void {
  if (!startsStock(image)) throw notStock(image.name, `It does not start ${stockCommand}, as the stock image does.`);
}

/** Whether the manifest gives this image's digest. */
export function hasStockDigest({ digest }: Stock, image: RemoteImage): boolean {
  return image.digest === digest || image.manifestDigest === digest;
}

/** Refuses a downloaded base that is for another Kubernetes version. Returns the evidence, for a line of progress. */
export async function assertKubeadmFits(stock: Stock, base: RemoteImage, layout: string): Promise<string> {
  const kubeadm = await readKubeadm(base, layout);
  if (!kubeadm) throw notStock(base.name, `It has no /${kubeadmPath}.`);
  const version = versionIn(kubeadm);
  if (version?.startsWith(`v${stock.version}.`)) return `its kubeadm is ${version}`;
  if (version) throw notStock(base.name, `It is given for Kubernetes ${stock.version}, but its kubeadm is ${version}.`);
  if (hasStockDigest(stock, base)) return "it has the manifest's digest";
  throw notStock(base.name, 'The version of its kubeadm could not be told, and the manifest does not give its digest.');
}

async function readKubeadm(base: RemoteImage, layout: string): Promise<Uint8Array | undefined> {
  for (const { digest } of base.manifest.layers.toReversed()) {
    const compressed = await readFile(blobPath(layout, digest));
    try {
      const kubeadm = unpackLayer(compressed).files.get(kubeadmPath);
      if (kubeadm) return kubeadm;
    } catch (cause) {
      throw notStock(base.name, `Its layer ${short(digest)} cannot be unpacked: ${errorMessage(cause)}.`, cause);
    }
  }
  return undefined;
}

/**
 * Reads kubeadm's version from its bytes, because not every workstation can run it. Go's linker puts a stamped-in
 * version between zero bytes, while it packs the program's other strings together.
 */
function versionIn(program: Uint8Array): string | undefined {
  const text = Buffer.from(program.buffer, program.byteOffset, program.byteLength).toString('latin1');
  const [version, ...others] = new Set(text.match(/(?<=\0)v1\.[2-9]\d\.\d{1,3}(?:[-+][\w.+-]{1,60})?(?=\0)/g));
  return others.length === 0 ? version : undefined;
}

function notStock(name: string, seen: string, cause?: unknown): Error {
  return failure('adopt-base-not-stock', seen, name, cause);
}
