import { failure } from '../bundles/failure.ts';
import { type Addition, isOurs } from './compose.ts';
import { keptName, withTag } from './names.ts';
import { type RemoteImage, short } from './oci.ts';
import { type Adoption, type Build, createTag, findStocks, moveTag, planBuild, publish } from './publish.ts';
import type { Registries } from './registry.ts';
import { assertStartsStock, type FoundStock } from './stock.ts';

/** What a stock name in the mirror serves before and after. */
export type TagSwitch = {
  version: string;
  name: string;
  from: string;
  to: string;
  /** The tag that keeps the stock image. */
  kept?: string;
  /** The tag that our image keeps, whatever the stock name serves later. */
  image?: string;
};

/** Serves our image under each stock name. Those names change last, when all else is in place. */
export async function adoptInMirror(adoption: Adoption, addition: Addition): Promise<TagSwitch[]> {
  const builds: Build[] = [];
  for (const found of await findStocks(adoption)) {
    const base = await baseFor(adoption.registries, found);
    builds.push(planBuild({ ...found, base }, addition, withTag(found.served.name, 'bootstrapctl-')));
  }
  await publish(adoption, builds);
  if (!adoption.dryRun) for (const build of builds) await keepStock(adoption.registries, build);
  const switches = builds.map((build) => {
    return { ...switchOf(build, build.image.digest), kept: keptName(build.served.name), image: build.name };
  });
  return moveStockNames(adoption, switches);
}

/** Serves the kept stock image under each stock name again. No tag is deleted. */
export async function undoInMirror(adoption: Adoption): Promise<TagSwitch[]> {
  const switches = (await findStocks(adoption)).map((found) => switchOf(found, found.base.digest));
  return moveStockNames(adoption, switches);
}

/** `import images` may have put the same stock image back under another digest. The kept one then stays the base. */
async function baseFor(registries: Registries, { served, base }: FoundStock): Promise<RemoteImage> {
  const kept = isOurs(served) ? undefined : await registries.find(keptName(served.name));
  if (!kept) return base;
  assertStartsStock(kept);
  if (kept.manifest.config.digest === served.manifest.config.digest) return kept;
  const seen = `It is needed to keep ${short(served.digest)}, but holds ${short(kept.digest)}.`;
  throw failure('adopt-tag-taken', seen, kept.name);
}

async function keepStock(registries: Registries, { served, base }: FoundStock): Promise<void> {
  const name = keptName(served.name);
  await createTag(registries, name, base.digest);
  if (isOurs(served) || served.digest === base.digest) return;
  // Whatever loses the stock name keeps a tag, even a second copy of stock. It may have other platforms, or be pinned.
  await createTag(registries, `${name}-${short(served.digest).replace('sha256:', '')}`, served.digest);
}

function switchOf({ stock, served }: FoundStock, to: string): TagSwitch {
  return { version: stock.version, name: served.name, from: served.digest, to };
}

async function moveStockNames({ registries, dryRun, report }: Adoption, switches: TagSwitch[]): Promise<TagSwitch[]> {
  if (dryRun) return switches;
  for (const { version, name, from, to } of switches.filter(({ from, to }) => from !== to)) {
    // The uploads may have taken minutes, and what someone pushed meanwhile has not been kept.
    const now = await registries.digestOf(name);
    if (now !== from && now !== to) {
      throw failure('adopt-tag-taken', `It changed from ${short(from)} to ${short(now)} meanwhile.`, name);
    }
    await moveTag(registries, name, to);
    report(`${version}: switched the stock name`);
  }
  return switches;
}
