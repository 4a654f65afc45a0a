import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { sources } from './sources.ts';

/** Top to bottom. Folders on one row may use each other, but only in one direction. */
const layers = [
  ['main.ts'],
  ['cli'],
  ['workstation/operations'],
  ['workstation/fleet'],
  ['workstation/reach'],
  ['workstation/adopt'],
  ['workstation/bundles'],
  ['run', 'doctor'],
  ['roles'],
  ['steps'],
  ['checks'],
  ['etcd/membership'],
  ['etcd/local'],
  ['etcd/installers'],
  ['etcd/health'],
  ['node'],
  ['input'],
  ['bottlerocket', 'kubeadm', 'etcd/client', 'kubernetes'],
  ['engine'],
  ['diagnoses'],
  ['system'],
  ['redaction'],
];

const folderOf = (path) => /^(?:etcd\/|workstation\/)?[^/]+/.exec(path)[0];
const layerOf = (path) => layers.findIndex((layer) => layer.includes(folderOf(path)));
const imports = sources.flatMap(({ path, text }) =>
  [...text.matchAll(/(?:from |import[( ])'(\.[^']*\.ts)'/g)].map(([, target]) => [path, join(dirname(path), target)]),
);

test('every source file is in a layer', () => {
  expect(sources.map(({ path }) => path).filter((path) => layerOf(path) < 0)).toEqual([]);
});

test('imports point only down', () => {
  expect(imports).toContainEqual(['main.ts', 'cli/program.ts']);
  expect(imports.filter(([from, to]) => layerOf(to) < layerOf(from))).toEqual([]);
});

test('no two folders import each other', () => {
  const edges = imports.map((paths) => paths.map(folderOf)).filter(([from, to]) => from !== to);
  const known = new Set(edges.map(String));
  expect(edges.filter(([from, to]) => known.has(`${to},${from}`))).toEqual([]);
});

test('no two files import each other', () => {
  const known = new Set(imports.map(String));
  expect(imports.filter(([from, to]) => known.has(`${to},${from}`))).toEqual([]);
});

test('no folder holds more than 15 files', () => {
  const folders = sources.map(({ path }) => dirname(path));
  const isCrowded = (folder) => folders.filter((other) => other === folder).length > 15;
  expect([...new Set(folders)].filter(isCrowded)).toEqual([]);
});

test("only the profile and the user-data's readers know the roles by name", () => {
  const naming = sources.filter(({ text }) =>
    /(?:ControlPlane|Worker|Etcdadm)(?:Init|Join)\b(?<!EtcdControlPlaneJoin)/.test(text),
  );
  const outside = naming.map(({ path }) => path).filter((path) => !/^(?:input|diagnoses)\//.test(path));
  expect(outside.sort()).toEqual(['node/profile.ts', 'node/roles.ts']);
});

test('checks, steps and the join reach the outside only through what they are given', () => {
  const given = sources.filter(({ path }) => /^(?:checks|steps|etcd)\//.test(path));
  const reaching = given.filter(({ text }) =>
    /'node:(?:fs|os|https?|child_process)'|new File(?:Reader|Writer)|process\.env/.test(text),
  );
  expect(reaching.map(({ path }) => path)).toEqual([]);
});
