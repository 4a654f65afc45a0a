import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { buildLayerInCheckout, readLayer } from '../../../../src/workstation/adopt/layer.ts';
import { file, folder } from '../../cli/capture.ts';
import { tarOf } from '../../fakes/registry.ts';
import { layerFile, withChecksum } from './fixtures.ts';

test.each([
  ['sha256sum', (hex) => `${hex} *layer.tar.gz\n`],
  ['openssl', (hex) => `SHA2-256(layer.tar.gz)= ${hex}\n`],
  ['PowerShell', (hex) => Buffer.from(`\ufeff${hex.toUpperCase()}\r\n`, 'utf16le')],
])('takes the checksum as %s writes it', async (_, write) => {
  const path = layerFile();
  const { digest } = await readLayer(path);
  writeFileSync(`${path}.sha256`, write(digest.slice('sha256:'.length)));
  expect(await readLayer(path)).toMatchObject({ digest, version: '0.1.0' });
});

function spoiled(suffix, content) {
  const path = layerFile();
  writeFileSync(path + suffix, content);
  return path;
}

test.each([
  [() => join(folder, 'absent'), /cannot be read: ENOENT/],
  [() => folder, /not a regular file/],
  [() => file('no checksum beside it'), /checksum cannot be read/],
  [() => spoiled('', 'cut short'), /but its checksum file says/],
  [() => spoiled('.sha256', '<html>'), /no SHA-256/],
  [() => spoiled('.sha256', `${'a'.repeat(64)}\n${'b'.repeat(64)}`), /more than one/],
  [() => withChecksum(tarOf({ a: 'b' })), /not a tar archive in gzip/],
  [() => withChecksum(gzipSync(tarOf({ 'package/index.js': 'b' }))), /not a layer of bootstrapctl/],
  [() => layerFile({ 'opt/bin/kubeadm': 'x' }), /has \/opt\/bin\/kubeadm/],
  [() => layerFile({}, 'no/tag'), /package.json is unusable/],
])('refuses an unusable layer %#', async (path, said) => {
  await expect(readLayer(path())).rejects.toThrow(said);
});

test('outside a checkout, a layer must be given', async () => {
  await expect(buildLayerInCheckout(() => {}, folder)).rejects.toThrow(/adopt-layer-missing.*not in a checkout/);
});

test("a checkout that cannot build gives the build's reason", async () => {
  const root = dirname(file(''));
  mkdirSync(join(root, 'scripts'));
  writeFileSync(join(root, 'scripts/layer.ts'), '');
  await expect(buildLayerInCheckout(() => {}, root)).rejects.toThrow(/Building it failed: .*tsx/);
});
