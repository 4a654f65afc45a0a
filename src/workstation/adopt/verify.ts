import { DiagnosedError, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { failure } from '../bundles/failure.ts';
import { assertNotPrivateEcr, assertUsableImage, parseImage, stockTagOf } from '../bundles/image.ts';
import type { BundleEntry } from '../bundles/manifest.ts';
import { labelOf } from './compose.ts';
import { isBuiltOn, type RemoteImage } from './oci.ts';
import type { Registries } from './registry.ts';
import { assertKubeadmFits, findStock, hasStockDigest, type Stock, startsStock } from './stock.ts';

export type Verification = { version: string; image: string; digest?: string; base?: string; diagnosis?: Diagnosis };

/** Asks the registry whether `image` exists, and begins with the layers of the stock image of the entry's version. */
export async function verifyImage(
  registries: Registries,
  entry: BundleEntry,
  image: string,
  mirror?: string,
): Promise<Verification> {
  const { version } = entry;
  try {
    assertUsableImage(version, image);
    assertNotPrivateEcr(image);
    const found = await registries.find(image);
    if (!found) throw failure('bundles-image-missing', `The registry has no ${image}.`);
    const stock = entry.stock ? entry : stockNamedBy(found, entry);
    const { base } = await findStock(registries, stock, mirror);
    if (!isBuiltOn(found, base)) throw otherBase(found, `It is not built on the layers of ${base.name}.`);
    if (startsStock(found)) throw otherBase(found, 'It still starts the stock program.');
    // Without a digest, only a tag says which version this base is, and a tag can be given to anything.
    if (!hasStockDigest(stock, base)) await assertKubeadmFits(stock, base, await registries.pull(base));
    await checkPull(registries, image);
    return { version, image, digest: found.digest, base: stock.image };
  } catch (error) {
    if (error instanceof DiagnosedError) return { version, image, diagnosis: error.diagnosis };
    throw error;
  }
}

/**
 * Refuses an image that nodes could not pull for want of a login, and returns a note if only some could. A node has only
 * its mirror's login, under HOST:PORT. An external etcd machine has it under a path, which matches no image's host.
 */
export async function checkPull(registries: Registries, image: string, forEtcd = false): Promise<string[]> {
  if (!(await registries.needsLogin(image))) return [];
  const { host = '' } = parseImage(image);
  const unpullable = (why: string) => failure('bundles-image-unpullable', `It needs a login, and ${why}.`, image);
  if (forEtcd) throw unpullable('external etcd machines would pull it with none');
  if (!/:\d+$/.test(host)) throw unpullable(`a node has none for ${host}: it keeps its mirror's under ${host}:PORT`);
  return [`${host} needs a login. Nodes have one only if it is their mirror, and external etcd machines never do.`];
}

/** An edited manifest no longer names the stock image. The image's label does, and its layers are then compared. */
function stockNamedBy(image: RemoteImage, { version, release }: BundleEntry): Stock {
  const base = labelOf(image, 'base.name') ?? '';
  const tag = stockTagOf(base);
  if (!tag) {
    const seen = 'Its base could not be told: neither the manifest nor its label names a stock image.';
    const cure = `Verify against the release's own manifest: bundles stock.yaml --image ${version}=REF --verify.`;
    throw new DiagnosedError(diagnose('bundles-image-other-base', seen, { place: image.name, cure }));
  }
  if (tag.minor !== version) throw otherBase(image, `It is given for Kubernetes ${version}, but built on ${base}.`);
  // A development build's tag has no number to compare.
  if (release && /^\d+$/.test(tag.release) && tag.release !== release) {
    throw otherBase(image, `The manifest is number ${release}, but it is built on ${base}, of another release.`);
  }
  return { version, image: base };
}

function otherBase({ name }: RemoteImage, seen: string): Error {
  return failure('bundles-image-other-base', seen, name);
}
