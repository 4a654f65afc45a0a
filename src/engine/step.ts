import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import type { Settings } from '../input/settings/table.ts';
import type { Scope } from '../system/command.ts';
import type { Facts, State } from './state.ts';

export type Done = { kind: 'done'; note?: string; warnings?: Diagnosis[] };
export type Blocked = { kind: 'blocked'; diagnosis: Diagnosis };
/** No further attempt could work. */
export type Hopeless = { kind: 'hopeless'; diagnosis: Diagnosis };

export type Waiting = {
  kind: 'waiting';
  /** Completes "waiting for". */
  reason: string;
  /** Says why it is taking long. Finding out may be costly, so this is called only once it is. */
  explain?: () => Diagnosis | Promise<Diagnosis>;
  /** Whenever this rises, the attempt's time starts again. */
  progress?: number;
  /** The attempt's clock stands still, because something else puts a limit on this wait. */
  isUntimed?: boolean;
};

/** What an action is given besides the tools. */
export type Acting = Scope & {
  /** The facts are on disk when this returns. If they cannot be saved, it throws and they do not count. */
  record(facts: Facts): void;
  /** For facts that must not hold the run up. They are saved if the disk allows it. */
  note(facts: Facts): void;
};

export type Action<Tools> = {
  kind: 'act';
  label: string;
  // biome-ignore lint/suspicious/noConfusingVoidType: most actions return nothing
  perform(tools: Tools & Acting): void | Promise<Waiting | void>;
};

/** What a look found, with any facts for the engine to record. */
export type Verdict<Tools> = (Done | Blocked | Hopeless | Waiting | Action<Tools>) & { facts?: Facts };

export const done = (note?: string): Done => ({ kind: 'done', note });
/** For faults that lie outside the node, where blocking would stall the rollout that cures them. */
export const doneWithWarnings = (warnings: Diagnosis[], note?: string): Done =>
  warnings.length > 0 ? { ...done(note), warnings } : done(note);
export const blocked = (diagnosis: Diagnosis): Blocked => ({ kind: 'blocked', diagnosis });
export const hopeless = (diagnosis: Diagnosis): Hopeless => ({ kind: 'hopeless', diagnosis });

export function waiting(reason: string, explain?: Waiting['explain'], progress?: number): Waiting {
  return { kind: 'waiting', reason, explain, progress };
}

export function waitingUntimed(reason: string): Waiting {
  return { kind: 'waiting', reason, isUntimed: true };
}

/** An action must change what the next look finds, or else return what is being waited for. */
export function act<Tools>(label: string, perform: Action<Tools>['perform']): Action<Tools> {
  return { kind: 'act', label, perform };
}

/** What a look is given besides its view of the world. None of it can change anything. */
export type Looking = Scope & {
  settings: Settings;
  state: Readonly<State>;
  attempt: {
    number: number;
    /** Why the attempt before this one failed. */
    previousError?: string;
    /** The labels of the actions that this attempt has completed. */
    performed: readonly string[];
  };
};

/** The action, unless this attempt has performed it. It is for work whose completeness cannot be seen afterwards. */
export function once<Tools>({ attempt }: Looking, action: Action<Tools>): Action<Tools> | undefined {
  return attempt.performed.includes(action.label) ? undefined : action;
}

export type Looker<World, Tools> = {
  /** Called until it says done, and again after every action and every error. */
  look(context: World & Looking): Verdict<Tools> | Promise<Verdict<Tools>>;
  /** Awaited when the attempt ends, to stop whatever its actions left running. */
  end?(): Promise<void>;
};

export type Budget = { timeout: number; attempts: number };

/** A step that remembers something between looks has `begin`, which is called at the start of each attempt. */
export type Step<World, Tools> = {
  name: string;
  /** By default, phase-timeout and phase-attempts. */
  budget?: (settings: Settings) => Budget;
} & (Looker<World, Tools> | { begin(): Looker<World, Tools> });

/** A list runs in order. */
export type Plan<World, Tools> = Step<World, Tools> | Plan<World, Tools>[] | { sideBySide: Plan<World, Tools>[] };

export function sideBySide<World, Tools>(...plans: Plan<World, Tools>[]): Plan<World, Tools> {
  return { sideBySide: plans };
}

export function namesOf<World, Tools>(plan: Plan<World, Tools>): string[] {
  if (Array.isArray(plan)) return plan.flatMap(namesOf);
  return 'sideBySide' in plan ? namesOf(plan.sideBySide) : [plan.name];
}
