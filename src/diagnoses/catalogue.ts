import { inputDiagnoses } from './input.ts';

/** IDs are part of the public interface: add, never rename. docs/diagnoses.md is generated from this. */
export const catalogue = { ...inputDiagnoses } satisfies Record<string, { meaning: string; cure: string }>;

export type DiagnosisId = keyof typeof catalogue;
