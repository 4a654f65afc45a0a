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
