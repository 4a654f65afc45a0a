import { join } from 'node:path';
import { publicManifest } from '../redaction/manifest.ts';
import { unlessThrows } from '../system/errors.ts';
import type { FileReader } from '../system/files.ts';
import { memoize } from '../system/memoize.ts';
import { hostPaths } from './paths.ts';

const learnFrom = memoize(publicManifest);

/** Teaches `redactQuoted` what the static pods were given, before their logs or the kubelet's are quoted. */
export function rememberPodSecrets(files: FileReader): void {
  for (const name of files.list(hostPaths.staticPods)) {
    const manifest = unlessThrows(() => files.text(join(hostPaths.staticPods, name)));
    if (manifest) learnFrom(manifest);
  }
}
