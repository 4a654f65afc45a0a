import type { Machine } from '../checks/machine.ts';
import type { Attempt, Step } from '../engine/step.ts';
import type { UserData } from '../input/user-data/user-data.ts';

export type Bootstrap = Machine & {
  userData: UserData;
  /** Goes back to the role's first step, for when what earlier steps made no longer fits the machine. */
  startOver(): void;
};

export type BootstrapStep = Step<Bootstrap>;

/** What a step's `look` is given. */
export type Context = Bootstrap & Attempt;
