import { join } from 'node:path';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { type Composed, writeOnto } from './compose.ts';
import { type RemoteImage, short } from './oci.ts';
import type { Registries } from './registry.ts';
import { assertKubeadmFits, type Stock } from './stock.ts';

export type Session = {
  registries: Registries;
  scratch: string;
  /** Checks the inputs, and writes to no registry. */
  dryRun: boolean;
  /** Takes a line of progress. */
  report: (line: string) => void;
};

/** One image of ours, and the tag that it is to have for good. */
export type Build = { stock: Stock; base: RemoteImage; image: Composed; name: string };

/** Pushes the images that are not there yet, and returns those. Every base is checked before the first push. */
export async function publish(session: Session, builds: Build[]): Promise<Build[]> {
  const absent: Build[] = [];
  for (const build of builds) {
    const isThere = await holds(session.registries, build.name, build.image.digest);
    if (isThere) session.report(`${build.stock.version}: already there: ${build.name}`);
    else absent.push(build);
  }
  for (const build of absent) await checkBase(session, build);
  if (!session.dryRun) for (const build of absent) await push(session, build);
  return absent;
}

/** Gives a name to an image of its repository, unless that would take the name from other content. */
export async function createTag(registries: Registries, name: string, digest: string): Promise<void> {
  if (!(await holds(registries, name, digest))) await moveTag(registries, name, digest);
}

export async function moveTag(registries: Registries, name: string, digest: string): Promise<void> {
  await registries.tag(name, digest);
  const served = await registries.digestOf(name);
  if (served === digest) return;
  const seen = `${short(digest)} was written, but the registry serves ${short(served)}.`;
  throw new DiagnosedError(diagnose('adopt-read-back-differs', seen, { place: name }));
}

export function tagTaken(name: string, seen: string): DiagnosedError {
  return new DiagnosedError(diagnose('adopt-tag-taken', seen, { place: name }));
}

/** False if the tag is free. Refuses a tag that holds anything else. */
async function holds(registries: Registries, name: string, digest: string): Promise<boolean> {
  const present = await registries.digestOf(name);
  if (present && present !== digest) throw tagTaken(name, `It holds ${short(present)}, not ${short(digest)}.`);
  return present !== undefined;
}

async function checkBase(session: Session, { stock, base }: Build): Promise<void> {
  const size = base.manifest.layers.reduce((sum, layer) => sum + layer.size, 0);
  session.report(`${stock.version}: downloading the stock image (${Math.ceil(size / 1e6)} MB)`);
  const layout = layoutOf(session, stock);
  await session.registries.pull(base, layout);
  session.report(`${stock.version}: the base fits: ${await assertKubeadmFits(stock, base, layout)}`);
}

async function push(session: Session, { stock, image, name }: Build): Promise<void> {
  const { registries, report } = session;
  const layout = layoutOf(session, stock);
  report(`${stock.version}: pushing ${name}`);
  await writeOnto(layout, image);
  await registries.push(layout, name, image.digest);
  // A later run trusts the tag, so the tag comes only after the layer has been read back.
  report(`${stock.version}: reading it back`);
  await registries.checkLayer(name, image.layer.digest);
  await createTag(registries, name, image.digest);
}

function layoutOf({ scratch }: Session, { version }: Stock): string {
  return join(scratch, version);
}
