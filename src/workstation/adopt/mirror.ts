import { type Addition, compose, isOurs } from './compose.ts';
import { inMirror, keptName, ourTag, withTag } from './names.ts';
import { type RemoteImage, short } from './oci.ts';
import { type Build, createTag, moveTag, publish, type Session, tagTaken } from './publish.ts';
import type { Registries } from './registry.ts';
import { assertStartsStock, keptBehind, type Stock, stockMissing } from './stock.ts';

/** What a stock name in the mirror serves before and after. */
export type Switch = {
  version: string;
  name: string;
  from: string;
  to: string;
  /** The tag that keeps the stock image. */
  kept?: string;
  /** The tag that our image keeps, whatever the stock name serves later. */
  image?: string;
};

type Slot = { stock: Stock; served: RemoteImage; base: RemoteImage };

/** Serves our image under each stock name. Those names change last, when all else is in place. */
export async function adoptInMirror(
  session: Session,
  stocks: Stock[],
  addition: Addition,
  mirror: string,
): Promise<Switch[]> {
  const builds: (Build & Slot)[] = [];
  for (const stock of stocks) {
    const served = await findServed(session, stock, mirror);
    const base = await baseFor(session.registries, stock, served);
    const image = compose(base, stock.image, addition);
    const name = withTag(served.name, `bootstrapctl-${ourTag(stock.image, image)}`);
    builds.push({ stock, served, base, image, name });
  }
  await publish(session, builds);
  if (!session.dryRun) {
    for (const slot of builds) await keepStock(session.registries, slot);
  }
  const switches = builds.map((build) => ({
    ...switchOf(build, build.image.digest),
    kept: keptName(build.served.name),
    image: build.name,
  }));
  return perform(session, switches);
}

/** Serves the kept stock image under each stock name again. No tag is deleted. */
export async function undoInMirror(session: Session, stocks: Stock[], mirror: string): Promise<Switch[]> {
  const switches: Switch[] = [];
  for (const stock of stocks) {
    const served = await findServed(session, stock, mirror);
    const base = isOurs(served) ? await keptBehind(session.registries, stock, served) : served;
    assertStartsStock(base);
    switches.push(switchOf({ stock, served, base }, base.digest));
  }
  return perform(session, switches);
}

async function findServed({ registries, report }: Session, stock: Stock, mirror: string): Promise<RemoteImage> {
  const name = inMirror(stock.image, mirror);
  report(`${stock.version}: looking at the mirror`);
  const served = await registries.find(name);
  if (!served) throw stockMissing(name);
  return served;
}

async function baseFor(registries: Registries, stock: Stock, served: RemoteImage): Promise<RemoteImage> {
  const kept = isOurs(served)
    ? await keptBehind(registries, stock, served)
    : await registries.find(keptName(served.name));
  const base = kept ?? served;
  assertStartsStock(base);
  if (isOurs(served)) return base;
  assertStartsStock(served);
  // `import images` may have put the same stock image back under another digest. The kept one still serves.
  if (served.manifest.config.digest === base.manifest.config.digest) return base;
  throw tagTaken(base.name, `It is needed to keep ${short(served.digest)}, but holds ${short(base.digest)}.`);
}

async function keepStock(registries: Registries, { served, base }: Slot): Promise<void> {
  const name = keptName(served.name);
  await createTag(registries, name, base.digest);
  if (isOurs(served) || served.digest === base.digest) return;
  // Whatever loses the stock name keeps a tag, even a second copy of stock. It may have other platforms, or be pinned.
  await createTag(registries, `${name}-${short(served.digest).replace('sha256:', '')}`, served.digest);
}

function switchOf({ stock, served }: Slot, to: string): Switch {
  return { version: stock.version, name: served.name, from: served.digest, to };
}

async function perform({ registries, dryRun, report }: Session, switches: Switch[]): Promise<Switch[]> {
  if (dryRun) return switches;
  for (const { version, name, from, to } of switches.filter(({ from, to }) => from !== to)) {
    // The uploads may have taken minutes, and what someone pushed meanwhile has not been kept.
    const now = await registries.digestOf(name);
    if (now !== from && now !== to) throw tagTaken(name, `It changed from ${short(from)} to ${short(now)} meanwhile.`);
    await moveTag(registries, name, to);
    report(`${version}: switched the stock name`);
  }
  return switches;
}
