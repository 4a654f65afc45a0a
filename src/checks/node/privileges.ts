import { hostRoot, onHost } from '../../bottlerocket/paths.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import type { Machine } from '../../node/machine.ts';
import { errorCode, errorMessage } from '../../system/errors.ts';
import { type Finding, fine, found } from '../finding.ts';

export function checkPrivileges({ files }: Pick<Machine, 'files'>): Finding {
  try {
    files.assertWritable(onHost('/var/lib'));
    return fine(`The host is mounted at ${hostRoot}, with /var writable.`);
  } catch (error) {
    // The check of the disks reports that.
    if (errorCode(error) === 'EROFS') return fine(`The host is mounted at ${hostRoot}.`);
    return found(diagnose('not-superpowered', errorMessage(error), { action: { kind: 'make-superpowered' } }));
  }
}
