import { writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { layerPaths } from '../../../../src/workstation/adopt/layer.ts';
import { digestOf } from '../../../../src/workstation/adopt/oci.ts';
import { file } from '../../cli/capture.ts';
import { tarOf } from '../../fakes/registry.ts';

export const stockConfig = { Cmd: ['/bottlerocket-bootstrap'], Env: ['PATH=/bin'], Labels: { vendor: 'AWS' } };

/** The version lies between zero bytes, as in a real kubeadm. The other number is that of a Go module. */
export const stockLayers = (version) => [
  { 'etc/os-release': 'linux' },
  { './opt/bin/kubeadm': `ELF protobuf\tv1.36.5\t\0${version}\0\0${version}\0` },
  { 'bottlerocket-bootstrap': 'stock' },
];

/** Writes a layer and its checksum, and returns the layer's path. */
export function layerFile(files = {}, version = '0.1.0') {
  const identity = JSON.stringify({ version, description: 'An entrypoint', license: 'Apache-2.0' });
  return withChecksum(gzipSync(tarOf({ [layerPaths.launcher]: '#!', [layerPaths.identity]: identity, ...files })));
}

export function withChecksum(bytes) {
  const path = file(bytes);
  writeFileSync(`${path}.sha256`, `${digestOf(bytes).slice('sha256:'.length)}  file\n`);
  return path;
}
