import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import type { Scope } from '../system/command.ts';
import type { RunRecord } from './record.ts';

/** The types that one kind of work, such as bootstrapping a node, brings to the engine. */
export type Work = {
  /** Given to looks. They cannot change anything. */
  readers: object;
  /** Given to actions. */
  writers: object;
  /** What the journal holds. */
  state: RunRecord;
  /** The part of the state that a step may record. */
  facts: object;
};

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

export type ActionContext<W extends Work> = W['writers'] &
  Scope & {
    /** The facts are on disk when this returns. If they cannot be saved, it throws and they do not count. */
    record(facts: W['facts']): void;
    /** For facts that must not hold the run up. They are saved if the disk allows it. */
    note(facts: W['facts']): void;
  };

export type Action<W extends Work> = {
  kind: 'act';
  label: string;
  // biome-ignore lint/suspicious/noConfusingVoidType: most actions return nothing
  perform(context: ActionContext<W>): void | Promise<Waiting | void>;
};

/** What a look found, with any facts for the engine to record. */
export type Verdict<W extends Work> = (Done | Blocked | Hopeless | Waiting | Action<W>) & { facts?: W['facts'] };

export const done = (note?: string): Done => ({ kind: 'done', note });
export const blocked = (diagnosis: Diagnosis): Blocked => ({ kind: 'blocked', diagnosis });
export const hopeless = (diagnosis: Diagnosis): Hopeless => ({ kind: 'hopeless', diagnosis });

export function waiting(reason: string, explain?: Waiting['explain'], progress?: number): Waiting {
  return { kind: 'waiting', reason, explain, progress };
}

export function waitingUntimed(reason: string): Waiting {
  return { kind: 'waiting', reason, isUntimed: true };
}

/** An action must change what the next look finds, or else return what is being waited for. */
export function act<W extends Work>(label: string, perform: Action<W>['perform']): Action<W> {
  return { kind: 'act', label, perform };
}

export type Attempt = {
  number: number;
  /** Why the attempt before this one failed. */
  previousError?: string;
  /** The labels of the actions that this attempt has completed. */
  performed: readonly string[];
};

export type LookContext<W extends Work> = W['readers'] & Scope & { state: Readonly<W['state']>; attempt: Attempt };

/** The action, unless this attempt has performed it. It is for work whose completeness cannot be seen afterwards. */
export function once<W extends Work>({ attempt }: { attempt: Attempt }, action: Action<W>): Action<W> | undefined {
  return attempt.performed.includes(action.label) ? undefined : action;
}

export type StepLogic<W extends Work> = {
  /** Called until it says done, and again after every action and every error. */
  look(context: LookContext<W>): Verdict<W> | Promise<Verdict<W>>;
  /** Awaited when the attempt ends, to stop whatever its actions left running. */
  end?(): Promise<void>;
};

export type Budget = { timeout: number; attempts: number };

/** A step that remembers something between looks has `begin`, which is called at the start of each attempt. */
export type Step<W extends Work> = {
  name: string;
  /** By default, the run's. */
  budget?: (readers: W['readers']) => Budget;
} & (StepLogic<W> | { begin(): StepLogic<W> });

/** A list runs in order. */
export type Plan<W extends Work> = Step<W> | Plan<W>[] | { sideBySide: Plan<W>[] };

export function sideBySide<W extends Work>(...plans: Plan<W>[]): Plan<W> {
  return { sideBySide: plans };
}

export function namesOf<W extends Work>(plan: Plan<W>): string[] {
  if (Array.isArray(plan)) return plan.flatMap(namesOf);
  return 'sideBySide' in plan ? namesOf(plan.sideBySide) : [plan.name];
}
