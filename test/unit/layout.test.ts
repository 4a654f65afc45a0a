import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { sources } from './sources.ts';

/** Top to bottom. Folders on one row may use each other, but only in one direction. */
const layers = [
  ['main.ts'],
  ['cli'],
  ['run', 'doctor', 'workstation'],
  ['roles'],
  ['steps'],
  ['node'],
  ['checks'],
  ['engine'],
  ['input'],
  ['bottlerocket', 'kubeadm', 'etcd', 'etcdadm', 'kubernetes'],
  ['diagnoses'],
  ['system'],
];

const folderOf = (path) => path.split('/')[0];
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
