import { type Diagnosis, diagnose } from '../../../diagnoses/diagnosis.ts';
import type { EtcdHealth, JudgedMember } from '../../../etcd/health/judge.ts';
import { marksOf } from '../../../node/own-node.ts';
import { formatDuration } from '../../../system/duration.ts';
import type { EtcdView } from '../etcd-view.ts';
import { belongsTo, type ClusterNode, podsOf, type StaticPod } from '../objects.ts';

/** One look at a cluster. `etcd` is missing if it could not be seen. */
export type Sight = { nodes: ClusterNode[]; pods: StaticPod[]; etcd?: EtcdView; time: number };

export function healthIn({ etcd }: Sight): EtcdHealth | undefined {
  return etcd?.kind === 'stacked' ? etcd.health : undefined;
}

export function membersOf(sight: Sight): JudgedMember[] {
  return healthIn(sight)?.members ?? [];
}

export function memberOf(node: ClusterNode, sight: Sight): JudgedMember | undefined {
  return membersOf(sight).find((member) => belongsTo(member, node));
}

export function podsOn({ metadata }: ClusterNode, { pods }: Sight): StaticPod[] {
  return pods.filter(({ spec }) => spec.nodeName === metadata.name);
}

/** A stranded control plane has no role label, so any trace of the role counts. */
export function isControlPlane(node: ClusterNode, sight: Sight): boolean {
  const { hasRole, hasTaint } = marksOf(node);
  return hasRole || hasTaint || podsOn(node, sight).length > 0 || memberOf(node, sight) !== undefined;
}

/** Marking the Node is the last act of a join. Cluster API sets the role label too, so that label proves nothing. */
export function wasMarkedByKubeadm(node: ClusterNode): boolean {
  return marksOf(node).isExcluded || node.metadata.managedFields.some(({ manager }) => manager === 'kubeadm');
}

/** What shows, from outside, that a control plane's join has not been completed. */
export function signsOfUnfinishedJoin(node: ClusterNode, sight: Sight): string[] {
  const member = memberOf(node, sight);
  const isUnmarked = !wasMarkedByKubeadm(node);
  const signs = [
    member?.name === '' && `its etcd member ${member.id} has never started`,
    member?.name && member.isLearner && `its etcd member ${member.id} is still a learner`,
    isUnmarked && !member && sight.etcd?.kind === 'stacked' && 'it has no etcd member',
    isUnmarked && podsOf(podsOn(node, sight), 'kube-apiserver').length === 0 && 'it has no API server pod',
    isUnmarked && !marksOf(node).hasRole && 'its Node has no role',
  ];
  return signs.filter((sign): sign is string => Boolean(sign));
}

/** The stock entrypoint gives up within about eight minutes, and never tries again. */
export const longestJoin = 10 * 60_000;

export function judgeUnfinishedJoin(
  { metadata }: ClusterNode,
  signs: string[],
  time: number,
): { state: 'half-joined' | 'stranded'; diagnosis: Diagnosis } {
  const age = time - Date.parse(metadata.creationTimestamp);
  const isStranded = age > longestJoin;
  const registered = `Control plane ${metadata.name} registered ${formatDuration(age)} ago`;
  const outlook = isStranded
    ? 'The stock entrypoint leaves a node like this, and does not try again.'
    : 'The stock entrypoint leaves a node like this when it fails, but it may still be at work.';
  const seen = `${registered}, but ${new Intl.ListFormat('en').format(signs)}. ${outlook}`;
  const rescue = { action: { kind: 'rescue-node', node: metadata.name } } as const;
  return { state: isStranded ? 'stranded' : 'half-joined', diagnosis: diagnose('half-joined', seen, rescue) };
}
