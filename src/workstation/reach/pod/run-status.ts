import * as z from 'zod';
import type { Diagnosis } from '../../../diagnoses/diagnosis.ts';
import { parseNodeOutput } from '../../../diagnoses/reported.ts';
import { unlessThrows } from '../../../system/errors.ts';
import { isMapping } from '../../../system/mapping.ts';
import type { NodePod } from './node-pod.ts';

// `parseNodeOutput` has made each of these.
const diagnosis = z.custom<Diagnosis>((value) => isMapping(value) && value.reported === true);

/** A name that may stand in a column. */
export const word = z.string().regex(/^[\w.-]{1,63}$/);

const count = z.number().optional();
const step = z.looseObject({
  name: word,
  state: z.enum(['pending', 'running', 'blocked', 'failed', 'done']),
  attempts: count,
  maxAttempts: count,
  waitingFor: z.string().optional(),
});

// The image may be of another release, so only what every release prints is required.
export const runStatusSchema = z.looseObject({
  state: z.enum(['running', 'blocked', 'failed', 'succeeded']),
  alive: z.boolean(),
  startedAt: z.string(),
  diagnosis: diagnosis.optional(),
  warnings: z.array(diagnosis).default([]),
  steps: z.array(step),
});

export type RunStatus = z.infer<typeof runStatusSchema>;

/** A pod needs some command that lasts. Every release has this one, and the image may have no `sleep`. */
export const idleCommand = ['bootstrapctl', 'logs', '--follow'];

/** Any other failure of `status` proves nothing about the run. */
const noState = /^bootstrapctl: (?:No run has started|state\.json cannot be read)/m;

/** Undefined if the node has no state of a run. Throws if the node could not be asked. */
export async function readRunStatus(pod: NodePod, signal?: AbortSignal): Promise<RunStatus | undefined> {
  const { stdout, stderr } = await pod.ask(['bootstrapctl', 'status', '--json'], signal);
  const status = runStatusSchema.safeParse(unlessThrows(() => parseNodeOutput(stdout, pod.nodeName))).data;
  if (status || noState.test(stderr)) return status;
  throw new Error(`\`status\` gave no whole answer. ${stderr}`.trim());
}
