import * as z from 'zod';
import { type Diagnosis, diagnose } from '../../../diagnoses/diagnosis.ts';

const reasoned = z.object({ reason: z.string().default(''), message: z.string().default('') });
const state = z.object({ waiting: reasoned.optional(), terminated: reasoned.optional() });

export const podStatusSchema = z.object({
  status: reasoned.extend({
    phase: z.string().default('Pending'),
    /** The kubelet sets this when it takes the pod on. */
    startTime: z.string().optional(),
    containerStatuses: z.array(z.object({ state })).default([]),
  }),
});

export type PodStatus = z.infer<typeof podStatusSchema>['status'];

/** Why the pod will never run, if its status shows that. */
export function podFailure(status: PodStatus, image: string): Diagnosis | undefined {
  const { waiting, terminated } = status.containerStatuses[0]?.state ?? {};
  const { reason, message } = waiting ?? terminated ?? status;
  if (/Image/.test(reason)) return diagnose('image-unusable', `The node cannot pull ${image}: ${message}`);
  if (/exec: \W*bootstrapctl\W* .*not found/.test(message)) {
    return diagnose('image-unusable', `${image} does not have bootstrapctl.`);
  }
  const hasFailed = status.phase === 'Failed' || /Error$/.test(reason);
  return hasFailed
    ? diagnose('pod-not-started', `The pod failed on the node: ${reason}. ${message}`.trim())
    : undefined;
}
