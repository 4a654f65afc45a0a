import { isDeepStrictEqual } from 'node:util';
import { isMap, isNode, isScalar, type YAMLMap } from 'yaml';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { assertUsableImage } from './image.ts';
import { type Entry, selectEntries } from './manifest.ts';
import { parseDocuments, type Source, withLineFeeds } from './objects.ts';

export type Change = Entry & { replacement: string };
type Splice = { start: number; end: number; text: string };

/** What must change to give each version its image. */
export function planChanges(entries: Entry[], images: Map<string, string>): Change[] {
  return [...images].flatMap(([version, replacement]) => {
    const matches = selectEntries(entries, [version]);
    if (matches.length > 1) {
      const seen = `Kubernetes ${version} is in ${matches.map(({ bundles }) => bundles).join(' and in ')}.`;
      throw new DiagnosedError(diagnose('bundles-ambiguous', seen));
    }
    assertUsableImage(version, replacement);
    return matches.filter(({ image }) => image !== replacement).map((entry) => ({ ...entry, replacement }));
  });
}

/** Edits the text itself: printing parsed YAML again would lose its layout. */
export function applyChanges(source: Source, changes: Change[]): string {
  const text = changes
    .flatMap((change) => splicesFor(source, change))
    .sort((a, b) => b.start - a.start)
    .reduce((edited, { start, end, text }) => edited.slice(0, start) + text + edited.slice(end), source.text);
  if (!meansOnly(changes, source, text)) throw notEditable(source, changes);
  return text;
}

function splicesFor(source: Source, change: Change): Splice[] {
  const map = change.document.getIn(change.path, true);
  const uri = isMap(map) ? map.get('uri', true) : undefined;
  if (!isMap(map) || !isNode(uri) || !uri.range) throw notEditable(source, [change]);
  const [start, end] = uri.range;
  const written = source.text.slice(start, end);
  // A plain scalar cannot begin with the bracket of an IPv6 address.
  const keepsStyle = written.includes(change.image) && !change.replacement.startsWith('[');
  const text = keepsStyle ? written.replace(change.image, change.replacement) : JSON.stringify(change.replacement);
  return [{ start, end, text }, ...digestRemoval(withLineFeeds(source.text), map)];
}

/** The field is optional, and `eksctl anywhere list images` would append it to the new reference. */
function digestRemoval(text: string, map: YAMLMap): Splice[] {
  const { key, value } = map.items.find((pair) => isScalar(pair.key) && pair.key.value === 'imageDigest') ?? {};
  if (!isNode(key) || !key.range || !isNode(value) || !value.range) return [];
  const start = key.range[0];
  const end = text.slice(0, value.range[1]).trimEnd().length;
  const [before, after] = [text.slice(0, start), text.slice(end)];
  const remove = (left: number, right: number): Splice[] => [{ start: start - left, end: end + right, text: '' }];

  if (map.flow) {
    const comma = /^\s*,\s*/.exec(after);
    if (comma) return remove(0, comma[0].length);
    const previous = before.trimEnd();
    return remove(previous.endsWith(',') ? start - previous.length + 1 : 0, 0);
  }
  const [rest = '', comment] = /^[ \t]*(?:(?=(#))|\r?\n|$)/.exec(after) ?? [];
  return remove(comment ? 0 : start - before.lastIndexOf('\n') - 1, rest.length);
}

/** Reads the result back. An anchor would otherwise carry the edit into other versions, or into signed fields. */
function meansOnly(changes: Change[], source: Source, edited: string): boolean {
  const values = (text: string): unknown[] => parseDocuments({ ...source, text }).map(({ value }) => value);
  // Through JSON, so that aliases become copies.
  const copy = (value: unknown): unknown => JSON.parse(JSON.stringify(value));
  type Tree = Record<string | number, unknown>;
  try {
    const expected = copy(values(source.text));
    for (const { index, path, replacement } of changes) {
      const image = [index, ...path].reduce((tree, key) => tree[key] as Tree, expected as Tree);
      image.uri = replacement;
      delete image.imageDigest;
    }
    return isDeepStrictEqual(copy(values(edited)), expected);
  } catch {
    return false;
  }
}

function notEditable(source: Source, changes: Change[]): DiagnosedError {
  const versions = changes.map(({ version }) => version).join(' or ');
  const seen = `The image of ${versions} shares YAML with other fields, which would change with it.`;
  return new DiagnosedError(diagnose('bundles-not-editable', seen, { place: source.name }));
}
