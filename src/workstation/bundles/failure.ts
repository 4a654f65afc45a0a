import type { DiagnosisId } from '../../diagnoses/catalogue/index.ts';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';

export class UsageError extends Error {}

/** `place` is the file or image that the failure is about. */
export function failure(id: DiagnosisId, seen: string, place?: string, cause?: unknown): DiagnosedError {
  return new DiagnosedError(diagnose(id, seen, { place }), { cause });
}
