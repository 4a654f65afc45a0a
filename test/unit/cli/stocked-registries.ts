import { expect } from 'vitest';
import { DiagnosedError, diagnose } from '../../../src/diagnoses/diagnosis.ts';
import { FakeRegistries } from '../fakes/registry.ts';
import { stockConfig, stockLayers } from '../workstation/adopt/fixtures.ts';
import { manifest, stock } from '../workstation/bundles/fixtures.ts';

export const older = stock.replace('v1-34-14', 'v1-33-23');
export const mirror = 'mirror.example.com:443/cache';
export const mirrored = (name) => name.replace('stock.example.com', mirror);
export const kube = ['1.33', '1.34'];

/** An origin and a mirror with the stock images of both minors, and the manifest that names them. */
export function stockedRegistries() {
  const registries = new FakeRegistries();
  for (const [name, version] of [
    [older, 'v1.33.5-eks-113cf36'],
    [stock, 'v1.34.2-eks-b3126f4'],
  ]) {
    registries.put(name, stockLayers(version), stockConfig);
    // Docker compresses the layers anew, and keeps one platform.
    registries.put(mirrored(name), stockLayers(version), stockConfig, { level: 1 });
  }
  const [olderDigest, digest] = [older, stock].map((name) => registries.wrapInIndex(name));
  return { registries, stockText: manifest.replace('sha256:bbbb', olderDigest).replace('sha256:cccc', digest) };
}

export const failure = (id) => ({ code: 1, stdout: '', stderr: expect.stringContaining(`[${id}]`) });

export function failOn(registries, verb, pattern) {
  registries.beforeCall = ({ command, subject }) => {
    if (command[0] !== verb || !pattern.test(subject)) return;
    throw new DiagnosedError(diagnose('adopt-registry-unreachable', 'connection reset'));
  };
}
