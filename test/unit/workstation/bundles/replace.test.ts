import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { readEntries } from '../../../../src/workstation/bundles/manifest.ts';
import { applyChanges, planChanges } from '../../../../src/workstation/bundles/replace.ts';
import { clusters, custom, digestLine, edited, manifest, source, stock } from './fixtures.ts';

function replace(text, images = { 1.34: custom }) {
  return applyChanges(source(text), planChanges(readEntries(source(text)), new Map(Object.entries(images))));
}

const asList = (...texts) => stringify({ apiVersion: 'v1', kind: 'List', items: texts.map((text) => parse(text)) });
const digestLast = (text) =>
  JSON.stringify(parse(text), (key, value) => {
    if (key !== 'kubeadmBootstrap') return value;
    const { imageDigest, ...rest } = value;
    return { ...rest, imageDigest };
  });

const forms = {
  'as released': (text) => text,
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  CR: (text) => text.replaceAll('\n', '\r'),
  'a byte order mark': (text) => `\ufeff${text}`,
  'no final newline': (text) => text.trimEnd(),
  comments: (text) => `# Größe 🚀 ${stock}\n${text.replace(/uri: .*/g, '$&   # pinned')}`,
  'single quotes': (text) => text.replace(/(uri|imageDigest): (.*)/g, "$1: '$2'"),
  'double quotes': (text) => text.replace(/(uri|imageDigest): (.*)/g, '"$1": "$2"'),
  'folded scalars': (text) => text.replace(/(uri|imageDigest): (.*)/g, '$1: >-\n            $2'),
  'several documents': (text) => `---\nkind: ConfigMap\n---\n${text}...\n---\n`,
  'a List': asList,
  JSON: (text) => JSON.stringify(parse(text)),
  'indented JSON': (text) => JSON.stringify(parse(text), undefined, '\t'),
  'JSON with the digest last': digestLast,
  'flow style': (text) => stringify(parse(text), { collectionStyle: 'flow', lineWidth: 1 }),
};

test.each(Object.entries(forms))('only the image and its digest change: %s', (_, form) => {
  expect(replace(form(manifest))).toBe(form(edited));
});

test('a second run changes nothing', () => {
  expect(replace(edited)).toBe(edited);
});

test('an unchanged image keeps its digest', () => {
  expect(replace(manifest, { 1.34: stock })).toBe(manifest);
});

test('a comment beside the digest stays', () => {
  const commented = manifest.replace('sha256:cccc', 'sha256:cccc # audited');
  expect(replace(commented)).toBe(manifest.replace(stock, custom).replace('imageDigest: sha256:cccc', '# audited'));
});

test('an empty digest goes too', () => {
  expect(replace(manifest.replace(' sha256:cccc', ''))).toBe(edited);
});

test('several versions change at once, and an unquoted 1.30 is not 1.3', () => {
  const result = replace(manifest.replace('"1.30"', '1.30'), { 1.34: custom, '1.30': '[fd00::1]/boot:v1' });
  expect(readEntries(source(result)).map(({ image }) => image)).toEqual([
    '[fd00::1]/boot:v1',
    expect.stringContaining('v1-33-23'),
    custom,
  ]);
  expect(result.match(/sha256:\w+/g).filter((digest) => digest !== 'sha256:dddd')).toEqual(['sha256:bbbb']);
});

test('escaped JSON is replaced whole', () => {
  const escaped = forms.JSON(manifest).replaceAll('/', '\\/');
  expect(JSON.parse(replace(escaped))).toEqual(parse(edited));
});

const block = /kubeadmBootstrap:\n.*cccc\n.*\n.*\n/;
const anchored = manifest.replace(/kubeadmBootstrap:(?=\n.*bbbb)/, '$& &shared');
const sharedUri = manifest.replace(/uri: (?=.*v1-33)/, '$&&uri ').replace(stock, '*uri');

test.each([
  ['an alias of another version', anchored.replace(block, 'kubeadmBootstrap: *shared\n'), '1.34'],
  ['the anchor of another version', anchored.replace(block, 'kubeadmBootstrap: *shared\n'), '1.33'],
  ['a digest that is merged in', anchored.replace(digestLine, '          <<: *shared\n'), '1.34'],
  ['a uri that is an anchor', sharedUri, '1.33'],
  ['a digest that is an anchor', manifest.replace('sha256:bbbb', '&d x').replace('sha256:cccc', '*d'), '1.33'],
])('refuses %s', (_, text, version) => {
  expect(() => replace(text, { [version]: 'r.example.com/boot:v1' })).toThrow('bundles-not-editable');
});

test('a uri that is an alias is replaced, and its anchor is not', () => {
  expect(replace(sharedUri)).toBe(sharedUri.replace('*uri', `"${custom}"`).replace(digestLine, ''));
});

test.each([
  [manifest.replace('"1.34"', '"1.35"'), 'has no Kubernetes 1.34. It has 1.30, 1.33, 1.35'],
  [asList(manifest, manifest.replace('bundles-112', 'bundles-109')), 'bundles-112 and in eksa-system/bundles-109'],
  ['', 'empty'],
  ['<html>Not found</html>', 'holds no Bundles'],
  [clusters, 'only Cluster, EKSARelease'],
  [manifest.replace('kind: Bundles', 'kind: bundles'), 'has kind "bundles"'],
  [manifest.replace('  number', '\tnumber'), 'line 8'],
  [manifest.replace(digestLine, digestLine + digestLine), '"imageDigest" is given twice'],
  [manifest.replace(stock, ''), 'versionsBundles[2].bottlerocketHostContainers.kubeadmBootstrap.uri'],
])('names the cause of bad input %#', (text, cause) => {
  expect(() => replace(text)).toThrow(cause);
});
