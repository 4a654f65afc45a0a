import { onHost } from '../bottlerocket/paths.ts';
import { isRealManifest, renderedManifest } from '../bottlerocket/static-pods.ts';
import type { CureAction } from '../diagnoses/actions.ts';
import { traitsOf } from '../node/roles.ts';
import type { State } from '../node/state.ts';
import type { FileReader } from '../system/files.ts';
import { isRunning } from '../system/processes.ts';

export type Deletion = { safe: boolean; reason: string; removeFirst?: string; action?: CureAction };

const unknown = 'Whether it has an etcd member is not known; `bootstrapctl doctor` lists the members.';

/**
 * The state may be out of date, so a "yes" also takes a look at the machine as it is now. `isCurrent` means
 * that a run is still looking at etcd.
 */
export function deletionOf(state: State, files: FileReader, isCurrent: boolean): Deletion | undefined {
  const recorded = recordedAdvice(state, isCurrent);
  if (!recorded?.safe) return recorded;
  if (!files.exists(onHost('/var/lib'))) return { safe: false, reason: unknown };
  const runsEtcd = isRealManifest(renderedManifest(files, 'etcd')) || isRunning(files, 'etcd', ':2380');
  return runsEtcd ? { safe: false, reason: `It has an etcd pod. ${unknown}` } : recorded;
}

function recordedAdvice({ state, role, member, steps }: State, isCurrent: boolean): Deletion | undefined {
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
  const { id, voters, removal } = member;
  if (member.role === 'none') return { safe: true, reason: 'It has no etcd member.' };
  if (!id) return { safe: false, reason: 'Its learner is being added; ask again in a moment.' };
  if (member.role === 'voter') {
    const loss = voters === 2 ? ': without it, the cluster loses its quorum' : '';
    const way = 'Delete its Machine while it runs, so that Cluster API removes that member first.';
    return { safe: false, reason: `Its member ${id} is one of ${voters} voters${loss}. ${way}`, removeFirst: id };
  }
  const harm = `Its learner ${id} would stay behind and block every later join.`;
  if (!isCurrent || !removal) {
    const reason = `${harm} It may have been promoted since; \`bootstrapctl doctor\` lists the members.`;
    return { safe: false, reason, removeFirst: id };
  }
  // A run that is left going would add a removed learner again.
  const way = 'To delete it all the same, disable this container, and remove that member if it is still a learner.';
  return { safe: false, reason: `${harm} ${way}`, removeFirst: id, action: removal };
}
