import { hostView } from '../bottlerocket/paths.ts';
import { BlockedError, type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { diskErrors, errorMessage } from '../system/errors.ts';

/** The block that an error stands for, if any. Our own writes and other programs name a bad disk in the same words. */
export function blockBehind(error: unknown): Diagnosis | undefined {
  if (error instanceof BlockedError) return error.diagnosis;
  const seen = hostView(errorMessage(error));
  if (diskErrors.full.test(seen)) return diagnose('disk-full', seen);
  return diskErrors.readOnly.test(seen) ? diagnose('disk-read-only', seen) : undefined;
}
