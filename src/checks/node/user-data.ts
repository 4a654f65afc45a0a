import { diagnose, oneLine } from '../../diagnoses/diagnosis.ts';
import { readUserData } from '../../input/user-data/read.ts';
import { readNodeUserData } from '../../node/input.ts';
import type { Readers } from '../../node/machine.ts';
import { type Finding, fine, found, skipped } from '../finding.ts';

export function checkUserData(readers: Readers, read = readUserData): Finding {
  const input = readNodeUserData(readers, read);
  if (!input) return skipped('This container has no kubeadm user-data.');
  if (input.ok) {
    const { role, files } = input.userData;
    const warnings = input.warnings.map((warning) => `Warning: ${oneLine(warning)}`);
    return fine([`Role ${role}, with ${files.length} files.`, ...warnings].join('\n'));
  }
  const [problem = diagnose('user-data-unreadable', 'It cannot be read.')] = input.problems;
  return found(problem);
}
