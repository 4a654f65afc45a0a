import { isDeepStrictEqual } from 'node:util';
import { isMap, isNode, isScalar, type YAMLMap } from 'yaml';
import { failure } from './failure.ts';
import { assertNotPrivateEcr, assertUsableImage } from './image.ts';
import { type BundleEntry, selectOne } from './manifest.ts';
import { parseDocuments, type Source, withLineFeeds } from './objects.ts';

export type Change = BundleEntry & { replacement: string };
type Splice = { start: number; end: number; text: string };

/** What must change to give each version its image. */
export function planChanges(entries: BundleEntry[], images: Map<string, string>): Change[] {
  return [...images].flatMap(([version, replacement]) => {
    const entry = selectOne(entries, version);
    assertUsableImage(version, replacement);
    assertNotPrivateEcr(replacement);
    return entry.image === replacement ? [] : [{ ...entry, replacement }];
  });
}

/** Edits the text itself: printing parsed YAML again would lose its layout. */
export function applyChanges(source: Source, changes: Change[]): string {
  const text = changes
    .flatMap((change) => splicesFor(source, change))
    .sort((a, b) => b.start - a.start)
    .reduce((edited, { start, end, text }) => edited.slice(0, start) + text + edited.slice(end), source.text);
  if (!changesNothingElse(changes, source, text)) throw notEditable(source, changes);
  return text;
}

function splicesFor(source: Source, change: Change): Splice[] {
  const map = change.yaml.document.getIn(change.path, true);
  const uri = isMap(map) ? map.get('uri', true) : undefined;
  if (!isMap(map) || !isNode(uri) || !uri.range) throw notEditable(source, [change]);
  const [start, end] = uri.range;
  const written = source.text.slice(start, end);
  // A plain scalar cannot begin with the bracket of an IPv6 address.
  const keepsStyle = written.includes(change.image) && !change.replacement.startsWith('[');
  const text = keepsStyle ? written.replace(change.image, change.replacement) : JSON.stringify(change.replacement);
  return [{ start, end, text }, ...digestRemoval(withLineFeeds(source.text), map)];
}

/** Removes the old, optional `imageDigest`, which `eksctl anywhere list images` would append to the new image. */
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

/** Parses the edited text again. A YAML anchor could have carried the edit into other versions or signed fields. */
function changesNothingElse(changes: Change[], source: Source, edited: string): boolean {
  type Tree = Record<string | number, unknown>;
  const documentsOf = (text: string): Tree => {
    const byIndex = parseDocuments({ ...source, text }).map(({ index, value }) => [index, value]);
    // The trip through JSON turns aliases into copies.
    return JSON.parse(JSON.stringify(Object.fromEntries(byIndex)));
  };
  try {
    const expected = documentsOf(source.text);
    for (const { yaml, path, replacement } of changes) {
      const image = [yaml.index, ...path].reduce((tree, key) => tree[key] as Tree, expected);
      image.uri = replacement;
      delete image.imageDigest;
    }
    return isDeepStrictEqual(documentsOf(edited), expected);
  } catch {
    // The edit removed an anchor that an alias needs.
    return false;
  }
}

function notEditable(source: Source, changes: Change[]): Error {
  const versions = changes.map(({ version }) => version).join(' or ');
  const seen = `The image of ${versions} shares YAML with other fields, which would change with it.`;
  return failure('bundles-not-editable', seen, source.name);
}
