import { persistentPaths } from '../bottlerocket/paths.ts';
import { checkAction } from '../diagnoses/actions.ts';
import { stepWarnings } from '../engine/record.ts';
import { latestStatePath, readState, type State } from '../node/state.ts';
import { FileReader } from '../system/files.ts';
import { isMapping } from '../system/mapping.ts';
import { tellRun } from './control-socket.ts';
import { type Deletion, deletionOf } from './deletion.ts';

export type Status = Omit<
  State,
  'announced' | 'owed' | 'preparedFrom' | 'hasOutdatedEtcd' | 'etcdEndpoints' | 'voterId' | 'unanswered'
> & {
  /** Whether a `run` is there to change any of this. */
  alive: boolean;
  /** On an unfinished node that runs etcd: whether the machine can be deleted without harm. */
  deletion?: Deletion;
};

/** From this machine's files alone, so that it answers at once whatever else is down. */
export async function readStatus(): Promise<Status | 'missing' | 'torn' | 'too-new'> {
  const alive = await tellRun(persistentPaths.socket);
  const files = new FileReader();
  const state = readState(files, latestStatePath(files));
  if (typeof state === 'string') return state;
  // Only a run that is at work keeps its evidence fresh.
  const isCurrent = alive && (state.state === 'running' || state.state === 'blocked');
  const current = isCurrent ? state : withoutRemovals(state);
  const { announced, owed, preparedFrom, hasOutdatedEtcd, etcdEndpoints, voterId, unanswered, ...shown } = current;
  const warnings = [...stepWarnings(current), ...current.warnings];
  return { ...shown, warnings, alive, deletion: deletionOf(state, files, isCurrent) };
}

/** A member that was dead at the run's last look may have come back. */
export function withoutRemovals(state: State): State {
  const cure = 'Remove no member on this old report. `bootstrapctl doctor` looks afresh.';
  return JSON.parse(JSON.stringify(state), (key, value: unknown) => {
    if (key === 'removal') return undefined;
    const isRemoval = isMapping(value) && checkAction(value.action)?.kind === 'remove-member';
    return isRemoval ? { ...value, action: undefined, cure } : value;
  });
}
