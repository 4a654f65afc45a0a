import { hostPaths, onHost } from '../bottlerocket/paths.ts';
import type { Action } from '../diagnoses/actions.ts';
import type { State } from '../engine/state.ts';
import { isRealManifest } from '../kubernetes/pull-pod.ts';
import { traitsOf } from '../node/roles.ts';
import type { FileReader } from '../system/files.ts';
import { isRunning } from '../system/processes.ts';

export type Deletion = { safe: boolean; reason: string; removeFirst?: string; action?: Action };

const unknown = 'Whether it has an etcd member is not known; `bootstrapctl doctor` lists the members.';

/** The state may be out of date, so a "yes" also takes a look at the machine as it is now. */
export function deletionOf(state: State, files: FileReader): Deletion | undefined {
  const recorded = recordedAdvice(state);
  if (!recorded?.safe) return recorded;
  if (!files.exists(onHost('/var/lib'))) return { safe: false, reason: unknown };
  const runsEtcd = isRealManifest(files.text(`${hostPaths.staticPods}/etcd`)) || isRunning(files, 'etcd', ':2380');
  return runsEtcd ? { safe: false, reason: `It has an etcd pod. ${unknown}` } : recorded;
}

function recordedAdvice({ state, role, member, steps }: State): Deletion | undefined {
  const traits = traitsOf(role);
  if (state === 'succeeded' || traits?.kind === 'worker') return undefined;
  const stepState = (name: string) => steps.find((step) => step.name === name)?.state;
  if (traits?.isFirst) {
    return { safe: false, reason: 'It is the first node: whatever the cluster holds goes with it.' };
  }
  if (!member) {
    const runsNoEtcd = stepState('files') && !stepState('etcd-join');
    if (runsNoEtcd) return { safe: true, reason: 'Its cluster has external etcd.' };
    return { safe: false, reason: unknown };
  }
  const { id, voters, removal: action } = member;
  if (member.role === 'none') return { safe: true, reason: 'It has no etcd member.' };
  if (!id) return { safe: false, reason: 'Its learner is being added; ask again in a moment.' };
  const harm =
    member.role === 'learner'
      ? `Its learner ${id} would stay behind and block every later join.`
      : `Its member ${id} is one of ${voters} voters${voters === 2 ? ': without it, the cluster loses its quorum' : ''}.`;
  // A run that is left going would add a removed learner again.
  return { safe: false, reason: `${harm} Disable this container, then remove that member.`, removeFirst: id, action };
}
