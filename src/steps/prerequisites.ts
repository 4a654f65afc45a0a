import { problemAt } from '../checks/registry.ts';
import { blocked, done } from '../engine/step.ts';
import type { Step } from '../node/step.ts';

export const prerequisites: Step = {
  name: 'prerequisites',
  async look(context) {
    const problem = await problemAt('prerequisites', context);
    return problem ? blocked(problem) : { ...done(), facts: { address: context.profile.address } };
  },
};
