import type { RoleName } from '../input/user-data/user-data.ts';

export type NodeKind = 'control-plane' | 'worker' | 'etcd';

export type RoleTraits = {
  kind: NodeKind;
  /** Whether the node founds its cluster, instead of joining one. */
  isFirst: boolean;
};

const traits: Record<RoleName, RoleTraits> = {
  ControlPlaneInit: { kind: 'control-plane', isFirst: true },
  ControlPlaneJoin: { kind: 'control-plane', isFirst: false },
  WorkerJoin: { kind: 'worker', isFirst: false },
  EtcdadmInit: { kind: 'etcd', isFirst: true },
  EtcdadmJoin: { kind: 'etcd', isFirst: false },
};

export function traitsOf(role: RoleName): RoleTraits;
/** A state file may name no role, or one of a later release. */
export function traitsOf(role: string | undefined): RoleTraits | undefined;
export function traitsOf(role: string | undefined): RoleTraits | undefined {
  return traits[role as RoleName];
}
