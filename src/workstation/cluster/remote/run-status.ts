import * as z from 'zod';
import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import { unlessThrows } from '../../../system/errors.ts';
import type { NodePod } from './node-pod.ts';

const diagnosisSchema = z.looseObject({ id: z.string(), seen: z.string(), cure: z.string() });
const diagnosis = z.custom<Diagnosis>((value) => diagnosisSchema.safeParse(value).success);

// The image may be of another release, so only what every release prints is required.
const statusSchema = z.looseObject({
  state: z.enum(['running', 'blocked', 'failed', 'succeeded']),
  alive: z.boolean(),
  startedAt: z.string(),
  diagnosis: diagnosis.optional(),
  warnings: z.array(diagnosis).default([]),
  steps: z.array(z.looseObject({ name: z.string(), state: z.string(), waitingFor: z.string().optional() })),
});

export type RunStatus = z.infer<typeof statusSchema>;

/** A pod needs some command that lasts. Every release has this one, and the image may have no `sleep`. */
export const idleCommand = ['bootstrapctl', 'logs', '--follow'];

/** Any other failure of `status` proves nothing about the run. */
const noState = /^bootstrapctl: (?:No run has started|state\.json cannot be read)/m;

/** Undefined if the node has no state of a run. Throws if the node could not be asked. */
export async function readRunStatus(pod: NodePod, signal?: AbortSignal): Promise<RunStatus | undefined> {
  const { stdout, stderr } = await pod.ask(['bootstrapctl', 'status', '--json'], signal);
  const status = statusSchema.safeParse(unlessThrows(() => JSON.parse(stdout))).data;
  if (status || noState.test(stderr)) return status;
  throw new Error(`\`status\` gave no whole answer. ${stderr}`.trim());
}
