import { getSystemErrorMap } from 'node:util';
import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { type Override, resolveSettings } from '../input/settings/resolve.ts';
import { readBounded, shown } from '../input/text.ts';
import { readUserData } from '../input/user-data/read.ts';
import type { RoleName } from '../input/user-data/user-data.ts';
import { stepNames } from '../roles/index.ts';

export type FileSummary = { path: string; mode: string; owner: string; bytes: number };

/** It holds no file's content and no token. The role, files and steps are also given if only a label is bad. */
export type Validation = {
  valid: boolean;
  role?: RoleName;
  files: FileSummary[];
  steps: string[];
  settings: Override[];
  problems: Diagnosis[];
  warnings: Diagnosis[];
};

/** The node's hostname is not known on a workstation, so this one fills the template. */
const anyHostname = 'node';

const noPlan = { files: [], steps: [], settings: [], warnings: [] };

/** Checks the user-data in a file, or for `-` on standard input. */
export async function validateFile(file: string): Promise<Validation> {
  let bytes: Buffer;
  try {
    bytes = await readBounded(file);
  } catch (error) {
    const details = {
      place: file === '-' ? 'standard input' : file,
      cure: 'Give the path of a readable file, or - for standard input.',
    };
    const problem = diagnose(
      'user-data-unreadable',
      `It cannot be read: ${reasonFor(error as NodeJS.ErrnoException)}.`,
      details,
    );
    return { valid: false, ...noPlan, problems: [problem] };
  }
  return validateUserData(bytes);
}

function validateUserData(bytes: Buffer): Validation {
  const result = readUserData(bytes, anyHostname, { strict: true });
  const { overrides, problems } = resolveSettings({ env: {}, labels: result.nodeLabels ?? {}, flags: {} });
  const { warnings = [] } = result;
  if (!result.ok) return { valid: false, ...noPlan, problems: [...result.problems, ...problems], warnings };
  const { userData } = result;
  const files = userData.files.map(({ path, mode, owner, content }) => ({
    path: shown(path),
    mode: mode.toString(8).padStart(4, '0'),
    owner: shown(owner),
    bytes: content.length,
  }));
  const plan = { role: userData.role, files, steps: stepNames(userData), settings: overrides };
  return { valid: problems.length === 0, ...plan, problems, warnings };
}

function reasonFor({ code, errno = 0 }: NodeJS.ErrnoException): string {
  return code === 'EISDIR' ? 'it is a directory' : (getSystemErrorMap().get(errno)?.[1] ?? code ?? 'unknown error');
}
