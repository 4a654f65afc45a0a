/** Some versions have these phases but leave them out of `--help`. A version that lacks one names it in an error. */
const hiddenPhases = [
  'check-etcd',
  'etcd-join',
  'kubelet-wait-bootstrap',
  'control-plane-join/etcd',
  'wait-control-plane',
];

/** The version and a feature gate decide which of these joins etcd. The other does nothing. */
export const etcdPhases = ['etcd-join', 'control-plane-join/etcd'];

const skippedByFallback = [
  'preflight',
  'check-etcd',
  'control-plane-prepare',
  'kubelet-start',
  'etcd-join',
  'wait-control-plane',
  'kubelet-wait-bootstrap',
  'control-plane-join/etcd',
];

/** Every phase that this kubeadm may have, from the text of `kubeadm join --help`. */
export function joinPhasesOf(help: string): string[] {
  const phases: string[] = [];
  let parent = '';
  for (const line of /phases:\s*```\n([\s\S]*?)```/.exec(help)?.[1]?.split('\n') ?? []) {
    const name = /^\s*(\/?[a-z][\w-]*)/.exec(line)?.[1];
    if (!name) continue;
    if (!name.startsWith('/')) parent = name;
    phases.push(name.startsWith('/') ? parent + name : name);
  }
  // An empty skip list would run a whole join.
  if (!phases.includes('kubelet-start')) throw new Error('`kubeadm join --help` lists no phases.');
  return [...new Set([...phases, ...hiddenPhases])];
}

/** The skip list that leaves only `wanted`. There is no other way to run a hidden phase. */
export function skippingAllBut(phases: string[], wanted: string[]): string[] {
  const isKept = (phase: string) => wanted.some((name) => name === phase || name.startsWith(`${phase}/`));
  return phases.filter((phase) => !isKept(phase) && (phase === parentOf(phase) || isKept(parentOf(phase))));
}

/** The skip list that finishes a join whose etcd member is up. The flag overrides the config's list, so that is added. */
export function skippingForFallback(phases: string[], skipPhases: string[] = []): string[] {
  return [...new Set([...skippedByFallback, ...skipPhases])].filter((phase) => phases.includes(phase));
}

export function leavesNoPhase(phases: string[], skipped: string[]): boolean {
  const isSkipped = (phase: string) => skipped.includes(phase) || skipped.includes(parentOf(phase));
  // A parent does nothing but run its children.
  const isParent = (phase: string) => phases.some((other) => other.startsWith(`${phase}/`));
  return phases.every((phase) => isSkipped(phase) || isParent(phase));
}

function parentOf(phase: string): string {
  return phase.split('/')[0] ?? phase;
}

export function rejectedPhase(output: string[]): string | undefined {
  return /invalid phase name: ([\w/-]+)/.exec(output.join('\n'))?.[1];
}
