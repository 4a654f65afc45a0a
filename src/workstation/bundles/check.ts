import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { type Entry, selectEntries } from './manifest.ts';

export type Checked = Pick<Entry, 'bundles' | 'version' | 'image' | 'stock'> & {
  /** Set when the version has neither a stock image nor the one asked for. */
  differsFrom?: string;
};

/** The image of each named version, or of every version if none is named. */
export function checkImages(entries: Entry[], wanted: Map<string, string | undefined>): Checked[] {
  return selectEntries(entries, [...wanted.keys()]).map(({ bundles, version, image, stock }) => {
    const expected = wanted.get(version) ?? image;
    return { bundles, version, image, stock, ...(!stock && expected !== image && { differsFrom: expected }) };
  });
}

/** `summary` completes "Failed: …". */
export type Fault = { summary: string; diagnosis: Diagnosis };

export function stockImages(checked: Checked[]): Fault | undefined {
  const versions = versionsOf(checked.filter(({ stock }) => stock));
  if (!versions) return undefined;
  const diagnosis = diagnose('bundles-stock-image', `Kubernetes ${versions} would boot the stock image.`);
  return { summary: `the stock image remains for ${versions}`, diagnosis };
}

export function otherImages(checked: Checked[]): Fault | undefined {
  const others = checked.filter(({ differsFrom }) => differsFrom);
  if (others.length === 0) return undefined;
  const seen = others.map(({ version, image, differsFrom }) => `${version} has ${image}, not ${differsFrom}.`);
  const diagnosis = diagnose('bundles-other-image', seen.join(' '));
  return { summary: `another image is given for ${versionsOf(others)}`, diagnosis };
}

function versionsOf(checked: Checked[]): string {
  return [...new Set(checked.map(({ version }) => version))].join(', ');
}
