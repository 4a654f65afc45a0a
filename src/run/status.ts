import { persistentPaths } from '../bottlerocket/paths.ts';
import { latestStatePath, readState, type State, stepWarnings } from '../engine/state.ts';
import { FileReader } from '../system/files.ts';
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
  const { announced, owed, preparedFrom, hasOutdatedEtcd, etcdEndpoints, voterId, unanswered, ...shown } = state;
  const warnings = [...stepWarnings(state), ...state.warnings];
  return { ...shown, warnings, alive, deletion: deletionOf(state, files) };
}
