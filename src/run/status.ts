import { persistentPaths } from '../bottlerocket/paths.ts';
import { readState, type State, stepWarnings } from '../engine/state.ts';
import { traitsOf } from '../node/roles.ts';
import { FileReader } from '../system/files.ts';
import { tellRun } from './control-socket.ts';

export type Deletion = { safe: boolean; reason: string; removeFirst?: string; command?: string };

export type Status = Omit<State, 'announced' | 'etcdEndpoints' | 'voterId' | 'unanswered'> & {
  /** Whether a `run` is there to change any of this. */
  alive: boolean;
  /** On an unfinished node that runs etcd: whether the machine can be deleted without harm. */
  deletion?: Deletion;
};

/** From the state file alone, so that it answers at once whatever else is down. */
export async function readStatus(): Promise<Status | 'missing' | 'torn' | 'too-new'> {
  const alive = await tellRun(persistentPaths.socket);
  const state = readState(new FileReader(), persistentPaths.state);
  if (typeof state === 'string') return state;
  const { announced, etcdEndpoints, voterId, unanswered, ...shown } = state;
  const warnings = [...stepWarnings(state), ...state.warnings];
  return { ...shown, warnings, alive, deletion: deletionOf(state) };
}

export function deletionOf({ state, role, member, steps }: State): Deletion | undefined {
  const traits = traitsOf(role);
  if (state === 'succeeded' || traits?.kind === 'worker') return undefined;
  const stepState = (name: string) => steps.find((step) => step.name === name)?.state;
  if (traits?.isFirst) {
    return { safe: false, reason: 'It is the first node: whatever the cluster holds goes with it.' };
  }
  if (!member) {
    const runsNoEtcd = stepState('files') && !stepState('etcd-join');
    if (runsNoEtcd) return { safe: true, reason: 'Its cluster has external etcd.' };
    return {
      safe: false,
      reason: 'Whether it has an etcd member is not known; `bootstrapctl doctor` lists the members.',
    };
  }
  const { id, voters, removeCommand: command } = member;
  if (member.role === 'none') return { safe: true, reason: 'It has no etcd member.' };
  if (!id) return { safe: false, reason: 'Its learner is being added; ask again in a moment.' };
  const harm =
    member.role === 'learner'
      ? `Its learner ${id} would stay behind and block every later join.`
      : `Its member ${id} is one of ${voters} voters${voters === 2 ? ': without it, the cluster loses its quorum' : ''}.`;
  // A run that is left going would add a removed learner again.
  return { safe: false, reason: `${harm} Disable this container, then remove that member.`, removeFirst: id, command };
}
