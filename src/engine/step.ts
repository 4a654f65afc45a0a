import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import type { Settings } from '../input/settings/table.ts';
import type { Scope } from '../system/command.ts';
import type { Journal } from './journal.ts';

export type Done = { kind: 'done'; note?: string };
export type Blocked = { kind: 'blocked'; diagnosis: Diagnosis };
export type Waiting = {
  kind: 'waiting';
  /** Completes "waiting for". */
  reason: string;
  /** Why it is taking long. Asked only once it is, as finding out may be costly. */
  explain?: () => Diagnosis | Promise<Diagnosis>;
  /** Whenever this rises, the attempt's time starts again. */
  progress?: number;
};
// biome-ignore lint/suspicious/noConfusingVoidType: most actions return nothing
export type Action = { kind: 'act'; label: string; perform: () => void | Promise<Waiting | void> };

/** What a look at the world found. */
export type Verdict = Done | Blocked | Waiting | Action;

export const done = (note?: string): Done => ({ kind: 'done', note });
export const blocked = (diagnosis: Diagnosis): Blocked => ({ kind: 'blocked', diagnosis });

export function waiting(reason: string, explain?: Waiting['explain'], progress?: number): Waiting {
  return { kind: 'waiting', reason, explain, progress };
}

/** An action must change what the next look finds, or else return why it is to be tried again. */
export const act = (label: string, perform: Action['perform']): Action => ({ kind: 'act', label, perform });

export type Run = Scope & { settings: Settings; journal: Journal };

export type Attempt = Run & {
  number: number;
  /** The action, unless this attempt has performed it. For work whose completeness cannot be seen afterwards. */
  once(label: string, perform: Action['perform']): Action | undefined;
  /** A value that lasts for this attempt, one for each `create`. If it has a `stop`, that is awaited at the end. */
  memory<T extends object>(create: () => T): T;
};

export type Budget = { timeout: number; attempts: number };

export type Step<Context> = {
  name: string;
  /** By default, phase-timeout and phase-attempts. */
  budget?: (settings: Settings) => Budget;
  /** Called until it says done, and again after every action and every error. It changes nothing itself. */
  look(context: Context & Attempt): Verdict | Promise<Verdict>;
};

/** A list runs in order. */
export type Plan<Context> = Step<Context> | Plan<Context>[] | { sideBySide: Plan<Context>[] };

export function sideBySide<Context>(...plans: Plan<Context>[]): Plan<Context> {
  return { sideBySide: plans };
}

export function namesOf<Context>(plan: Plan<Context>): string[] {
  if (Array.isArray(plan)) return plan.flatMap(namesOf);
  return 'sideBySide' in plan ? namesOf(plan.sideBySide) : [plan.name];
}
