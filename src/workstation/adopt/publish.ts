import { failure } from '../bundles/failure.ts';
import { type Addition, compose, type OurImage, writeOnto } from './compose.ts';
import { ourTag } from './names.ts';
import { short } from './oci.ts';
import type { Registries } from './registry.ts';
import { assertKubeadmFits, type FoundStock, findStock, type Stock } from './stock.ts';

/** What every part of `adopt` is given. */
export type Adoption = {
  registries: Registries;
  stocks: Stock[];
  /** The mirror that the stock images are read from. */
  mirror?: string;
  /** Checks the inputs, and writes to no registry. */
  dryRun: boolean;
  /** Takes a line of progress. */
  report: (line: string) => void;
};

/** One image of ours, and its permanent name. */
export type Build = FoundStock & { image: OurImage; name: string };

export async function findStocks({ registries, stocks, mirror, report }: Adoption): Promise<FoundStock[]> {
  const found: FoundStock[] = [];
  for (const stock of stocks) {
    report(`${stock.version}: looking up the stock image`);
    found.push(await findStock(registries, stock, mirror));
  }
  return found;
}

/** Works out our image for a stock one. Its name is `prefix` and then its own tag. */
export function planBuild(found: FoundStock, addition: Addition, prefix: string): Build {
  const image = compose(found.base, found.stock.image, addition);
  return { ...found, image, name: prefix + ourTag(found.stock.image, image) };
}

/** Pushes the images that are not there yet, and returns those. Every base is checked before the first push. */
export async function publish({ registries, dryRun, report }: Adoption, builds: Build[]): Promise<Build[]> {
  const absent: Build[] = [];
  for (const build of builds) {
    const isThere = await isTagged(registries, build.name, build.image.digest);
    if (isThere) report(`${build.stock.version}: already there: ${build.name}`);
    else absent.push(build);
  }
  const checked: (Build & { layout: string })[] = [];
  for (const build of absent) {
    const { stock, base } = build;
    const size = base.manifest.layers.reduce((sum, layer) => sum + layer.size, 0);
    report(`${stock.version}: downloading the stock image (${Math.ceil(size / 1e6)} MB)`);
    const layout = await registries.pull(base);
    report(`${stock.version}: the base fits: ${await assertKubeadmFits(stock, base, layout)}`);
    checked.push({ ...build, layout });
  }
  if (dryRun) return absent;
  for (const { stock, image, name, layout } of checked) {
    report(`${stock.version}: pushing ${name}`);
    await writeOnto(layout, image);
    await registries.push(layout, name, image.digest);
    // A later run trusts the tag, so the tag comes only after the layer has been read back.
    report(`${stock.version}: reading it back`);
    await registries.checkLayer(name, image.layer.digest);
    await createTag(registries, name, image.digest);
  }
  return absent;
}

/** Gives a name to an image of its repository, unless that would take the name from other content. */
export async function createTag(registries: Registries, name: string, digest: string): Promise<void> {
  if (!(await isTagged(registries, name, digest))) await moveTag(registries, name, digest);
}

export async function moveTag(registries: Registries, name: string, digest: string): Promise<void> {
  await registries.tag(name, digest);
  const now = await registries.digestOf(name);
  if (now === digest) return;
  throw failure(
    'adopt-read-back-differs',
    `${short(digest)} was written, but the registry serves ${short(now)}.`,
    name,
  );
}

/** False if the tag is free. Refuses a tag that holds anything else. */
async function isTagged(registries: Registries, name: string, digest: string): Promise<boolean> {
  const now = await registries.digestOf(name);
  if (now && now !== digest) throw failure('adopt-tag-taken', `It holds ${short(now)}, not ${short(digest)}.`, name);
  return now !== undefined;
}
