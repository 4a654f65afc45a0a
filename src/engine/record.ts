import * as z from 'zod/mini';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';

const text = z.optional(z.string());

// IDs are not checked against the catalogue: a later release may have written one that this one lacks.
export const diagnosisSchema = z.custom<Diagnosis>((value) => {
  return z.object({ id: z.string(), seen: z.string(), cure: z.string() }).safeParse(value).success;
});

const stepSchema = z.looseObject({
  name: z.string(),
  state: z.enum(['pending', 'running', 'blocked', 'failed', 'done']),
  attempts: z.number(),
  maxAttempts: z.optional(z.number()),
  startedAt: text,
  finishedAt: text,
  waitingFor: text,
  /** The ID of the block that the step has met, even while it is too young to be shown. */
  blockedBy: text,
  deadline: text,
  diagnosis: z.optional(diagnosisSchema),
  /** Why the latest failed attempt failed. */
  lastError: text,
  note: text,
  /** What the step found wrong, and went on in spite of. */
  warnings: z.optional(z.array(diagnosisSchema)),
});

/** The part of a journal's state that the engine keeps. Each kind of work adds its own facts to it. */
export const recordShape = {
  state: z.enum(['running', 'blocked', 'failed', 'succeeded']),
  diagnosis: z.optional(diagnosisSchema),
  steps: z.array(stepSchema),
  succeededAt: text,
};

export type RunRecord = z.infer<z.ZodMiniObject<typeof recordShape>>;
export type StepRecord = z.infer<typeof stepSchema>;

export function now(): string {
  return new Date().toISOString();
}

export function stepWarnings({ steps }: Pick<RunRecord, 'steps'>): Diagnosis[] {
  return steps.flatMap((step) => step.warnings ?? []);
}

/** The step whose state and diagnosis stand for the whole run's. */
export function leadingStep({ steps }: Pick<RunRecord, 'steps'>): StepRecord | undefined {
  const inState = (wanted: StepRecord['state']) => steps.filter(({ state }) => state === wanted);
  const running = inState('running');
  // A failed step comes last, so that the run does not count as failed while it still cleans up.
  return inState('blocked')[0] ?? running.find((step) => step.diagnosis) ?? running[0] ?? inState('failed')[0];
}
