import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import type { Settings } from '../../input/settings/table.ts';

export type Change = 'add' | 'promote' | 'remove';

/** Longer than etcd holds a request. After this long, a change has landed or never will. */
export const changeSettles = 8000;

/** How long our learner may hold etcd's only learner slot while something else holds it up. */
export function longestStall({ etcdJoinTimeout }: Settings): number {
  return Math.max(60_000, etcdJoinTimeout);
}

/** etcd refuses a new member for 5 s after any change of its connections. A refusal that outlasts that is a block. */
export function lastingRefusal({ setback }: JoinMemory): Diagnosis | undefined {
  const isLasting = setback?.change === 'add' && setback.diagnosis.id === 'etcd-refused' && setback.count > 3;
  return isLasting ? setback.diagnosis : undefined;
}

/** What one attempt carries from look to look. Times are on the monotonic clock. */
export type JoinMemory = {
  /** How many learners etcd has added for us. */
  adds: number;
  /** When our member was last in the list. */
  listedAt?: number;
  /** Since when our learner has been held up by something other than its own progress. */
  stalledSince?: number;
  /** How far the log of a voter had come at the look before. */
  voterIndex?: number;
  /** The latest change that etcd did not confirm, and how many times in a row that has happened. */
  setback?: { change: Change; count: number; at: number; diagnosis: Diagnosis };
  withdrawingSince?: number;
  withdrawnAt?: number;
};
