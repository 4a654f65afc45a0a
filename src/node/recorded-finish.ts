import { persistentPaths } from '../bottlerocket/paths.ts';
import { latestStatePath, readState, type State } from '../engine/state.ts';
import type { FileReader } from '../system/files.ts';

export function recordedState(files: FileReader): State | undefined {
  const state = readState(files, latestStatePath(files));
  return typeof state === 'string' ? undefined : state;
}

/** Whether a run of ours has succeeded here, or stock has run and we have not begun since. No run would repair it. */
export function isRecordedAsFinished(files: FileReader): boolean {
  const state = recordedState(files);
  return Boolean(state?.succeededAt) || (files.exists(persistentPaths.ranMarker) && !state?.begunAt);
}
