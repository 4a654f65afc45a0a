import { DiagnosedError, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { bakedSettings } from './baked-settings.ts';
import { type Addition, compose, isOurs, labelOf } from './compose.ts';
import { inMirror } from './names.ts';
import type { RemoteImage } from './oci.ts';
import type { Registries } from './registry.ts';
import { keptBehind, type Stock, startsStock } from './stock.ts';

export type MirrorState = {
  version: string;
  name: string;
  serves: 'bootstrapctl' | 'stock' | 'other' | 'nothing';
  digest?: string;
  /** Of the bootstrapctl that is served. */
  release?: string;
  settings?: string[];
  diagnosis?: Diagnosis;
};

/** Says what a node would get from the mirror. With `expected`, only the image made of exactly that will do. */
export async function mirrorState(
  registries: Registries,
  stock: Stock,
  mirror: string,
  expected?: Addition,
): Promise<MirrorState> {
  const place = { version: stock.version, name: inMirror(stock.image, mirror) };
  const notOurs = (seen: string): Diagnosis => diagnose('adopt-mirror-not-ours', seen, { place: place.name });
  const served = await registries.find(place.name);
  if (!served) {
    const seen = `The mirror has no ${place.name}. A node would ask the origin, and get the stock image or nothing.`;
    return { ...place, serves: 'nothing', diagnosis: diagnose('adopt-stock-missing', seen) };
  }
  const { digest } = served;
  if (!isOurs(served)) {
    const serves = startsStock(served) ? 'stock' : 'other';
    const seen = serves === 'stock' ? 'It serves the stock image.' : 'It serves neither stock nor bootstrapctl.';
    return { ...place, serves, digest, diagnosis: notOurs(seen) };
  }
  const release = labelOf(served, 'version');
  const settings = bakedSettings(served.config.config.Env ?? []);
  const diagnosis = await faultOf(registries, stock, served, expected);
  return { ...place, serves: 'bootstrapctl', digest, release, settings, diagnosis };
}

async function faultOf(
  registries: Registries,
  stock: Stock,
  served: RemoteImage,
  expected?: Addition,
): Promise<Diagnosis | undefined> {
  try {
    const base = await keptBehind(registries, stock, served);
    if (!expected || compose(base, stock.image, expected).digest === served.digest) return undefined;
    const seen = 'It serves bootstrapctl with another layer or other settings than those given.';
    return diagnose('adopt-mirror-not-ours', seen, { place: served.name });
  } catch (error) {
    if (error instanceof DiagnosedError) return error.diagnosis;
    throw error;
  }
}
