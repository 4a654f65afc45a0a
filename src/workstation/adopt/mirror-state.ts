import { DiagnosedError, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { bakedSettings } from './baked-settings.ts';
import { type Addition, compose, isOurs, labelOf } from './compose.ts';
import { inMirror } from './names.ts';
import type { RemoteImage } from './oci.ts';
import type { Registries } from './registry.ts';
import { findKeptStock, type Stock, startsStock } from './stock.ts';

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

export function servedKind(image: RemoteImage): 'bootstrapctl' | 'stock' | 'other' {
  if (isOurs(image)) return 'bootstrapctl';
  return startsStock(image) ? 'stock' : 'other';
}

/** Says what a node would get from the mirror. With `expected`, our image must have that layer and those settings. */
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
  const serves = servedKind(served);
  if (serves !== 'bootstrapctl') {
    const seen = serves === 'stock' ? 'It serves the stock image.' : 'It serves neither stock nor bootstrapctl.';
    return { ...place, serves, digest, diagnosis: notOurs(seen) };
  }
  const settings = bakedSettings(served.config.config.Env ?? []);
  const release = labelOf(served, 'version');
  const state: MirrorState = { ...place, serves: 'bootstrapctl', digest, release, settings };
  try {
    const base = await findKeptStock(registries, stock, served);
    if (!expected || compose(base, stock.image, expected).digest === digest) return state;
    const seen = 'It serves bootstrapctl with another layer or other settings than those given.';
    return { ...state, diagnosis: notOurs(seen) };
  } catch (error) {
    if (error instanceof DiagnosedError) return { ...state, diagnosis: error.diagnosis };
    throw error;
  }
}
