import { hostRoot, onHost } from '../../bottlerocket/paths.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import { readSettings } from '../../node/input.ts';
import type { Machine } from '../../node/machine.ts';
import { errorCode, errorMessage } from '../../system/errors.ts';
import { type Finding, fine, found, foundIn } from '../finding.ts';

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

export function checkSettings(machine: Machine): Promise<Finding> {
  return machine.host.kubernetes(machine).then((hostSettings) => {
    const { problems, overrides } = readSettings(machine, {}, hostSettings['node-labels']);
    // A setting that is given twice is no problem, since its last value applies.
    const problem = problems.find(({ id }) => id !== 'setting-repeated');
    return problem
      ? found(problem)
      : fine(`The host's API answers; ${overrides.length} of our settings are overridden.`);
  }, foundIn);
}
