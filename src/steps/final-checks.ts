import { finalFindings } from '../checks/final.ts';
import { doneWithWarnings } from '../engine/step.ts';
import type { Step } from '../node/step.ts';

/** It only warns. The causes mostly lie outside the node, and blocking would stall the rollout that cures them. */
export const finalChecks: Step = {
  name: 'final-checks',
  // The checks have a shorter limit of their own, and a small phase-timeout must not fail this step.
  budget: () => ({ timeout: 600_000, attempts: 1 }),
  async look(context) {
    const { problems, untold } = await finalFindings(context);
    return doneWithWarnings(problems, untold.length > 0 ? `could not tell: ${untold.join(', ')}` : undefined);
  },
};
