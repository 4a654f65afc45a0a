import { problemAt } from '../checks/on-machine.ts';
import type { Stage } from '../checks/runner.ts';
import { blocked, done } from '../engine/step.ts';
import type { Step, StepLogic } from '../node/step.ts';

export const prerequisites: Step = {
  name: 'prerequisites',
  async look(context) {
    const problem = await problemAt('prerequisites', context);
    return problem ? blocked(problem) : { ...done(), facts: { address: context.profile.address } };
  },
};

/** The step, which starts its work only once the checks that guard the stage have passed. */
export function guardedBy(stage: Stage, step: Step & StepLogic): Step {
  return {
    name: step.name,
    begin() {
      let hasPassed = false;
      return {
        async look(context) {
          const problem = !hasPassed && (await problemAt(stage, context));
          if (problem) return blocked(problem);
          hasPassed = true;
          return step.look(context);
        },
      };
    },
  };
}
