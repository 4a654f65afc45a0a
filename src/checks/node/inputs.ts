import { kubeletCredential } from '../../bottlerocket/kubelet-files.ts';
import { hostRoot, onHost } from '../../bottlerocket/paths.ts';
import { diagnose, oneLine } from '../../diagnoses/diagnosis.ts';
import { readUserData } from '../../input/user-data/read.ts';
import { tokenId } from '../../input/user-data/token.ts';
import { joinToken, provenTokenApi } from '../../node/credentials/api.ts';
import { readNodeUserData, readSettings } from '../../node/input.ts';
import type { Machine, Readers } from '../../node/machine.ts';
import { errorCode, errorMessage } from '../../system/errors.ts';
import { checkJoinConfig } from '../cluster/join-needs.ts';
import { type Finding, fine, found, foundIn, skipped } from '../finding.ts';

export function checkUserData(readers: Readers, read = readUserData): Finding {
  const input = readNodeUserData(readers, read);
  if (!input) return skipped('This container has no kubeadm user-data.');
  if (input.ok) {
    const { role, files } = input.userData;
    const warnings = input.warnings.map((warning) => `Warning: ${oneLine(warning)}`);
    return fine([`Role ${role}, with ${files.length} files.`, ...warnings].join('\n'));
  }
  return found(input.problems[0] ?? diagnose('user-data-unreadable', 'It cannot be read.'));
}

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

export async function checkToken(machine: Machine): Promise<Finding> {
  const { join } = machine.profile;
  if (kubeletCredential(machine.files)) return fine('No longer needed: the kubelet has its own certificate.');
  if (!join) return skipped('This role joins with no token.');
  try {
    const config = await checkJoinConfig({ api: await provenTokenApi(machine, join) });
    return config.result === 'fine' ? fine(`The cluster accepts token ${tokenId(joinToken(machine, join))}.`) : config;
  } catch (error) {
    return foundIn(error);
  }
}
