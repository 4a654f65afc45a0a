import type { Plan, Step } from '../node/step.ts';

export type Role = {
  /** The role's work. `inspect` comes before it, and `final-checks` and `finish` after. */
  plan: Plan;
  /** Run when the plan has failed while our etcd member is a learner. */
  onGivingUp?: Step;
};
