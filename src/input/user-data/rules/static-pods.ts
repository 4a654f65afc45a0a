import { shown } from '../../text.ts';
import type { FileSet } from '../files.ts';
import type { Findings } from '../findings.ts';
import { isIdentifier, wanted } from './names.ts';

const manifestPath = /^\/var\/lib\/kubeadm\/manifests\/([^/]*)\.(?:yaml|manifest)$/;

/**
 * A control plane hands each manifest to Bottlerocket under its file's name. One bad name fails the write of them all,
 * and by then the node is an etcd voter. So a run refuses it too.
 */
export function checkManifestNames(files: FileSet, findings: Findings): void {
  for (const [path, file] of files) {
    const name = manifestPath.exec(path)?.[1];
    if (name === undefined || (name !== '' && isIdentifier(name))) continue;
    const seen = `The static pod "${shown(name)}" does not have ${wanted.identifier}.`;
    findings.refuse('static-pod-name-invalid', file.place, seen);
  }
}
