import { dirname } from 'node:path';
import { hostView } from '../bottlerocket/paths.ts';
import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { diskErrors, errorCode, errorMessage } from '../system/errors.ts';
import type { FileReader } from '../system/files.ts';

/** The bytes that are free for a folder, which need not exist yet. */
export function roomIn(files: FileReader, folder: string): number {
  return files.room(nearestExisting(files, folder));
}

export function readOnlyDisk(files: FileReader, folder: string): Diagnosis | undefined {
  try {
    files.assertWritable(nearestExisting(files, folder));
    return undefined;
  } catch (error) {
    const seen = `${hostView(folder)} is on a read-only file system.`;
    return errorCode(error) === 'EROFS' ? diagnose('disk-read-only', seen) : undefined;
  }
}

function nearestExisting(files: FileReader, path: string): string {
  return files.exists(path) ? path : nearestExisting(files, dirname(path));
}

/** Our own writes and other programs name a bad disk in the same words. */
export function diskBlockIn(error: unknown): Diagnosis | undefined {
  const seen = hostView(errorMessage(error));
  if (diskErrors.full.test(seen)) return diagnose('disk-full', seen);
  return diskErrors.readOnly.test(seen) ? diagnose('disk-read-only', seen) : undefined;
}
