import type { RoleName } from '../input/user-data/user-data.ts';

export type RoleTraits = {
  kind: 'control-plane' | 'worker' | 'etcd';
  /** Whether the node founds its cluster, instead of joining one. */
  isFirst: boolean;
};

export const roleTraits: Record<RoleName, RoleTraits> = {
  ControlPlaneInit: { kind: 'control-plane', isFirst: true },
  ControlPlaneJoin: { kind: 'control-plane', isFirst: false },
  WorkerJoin: { kind: 'worker', isFirst: false },
  EtcdadmInit: { kind: 'etcd', isFirst: true },
  EtcdadmJoin: { kind: 'etcd', isFirst: false },
};

/** A state file may name no role, or one of a later release. */
export function traitsOf(role: string | undefined): RoleTraits | undefined {
  return roleTraits[role as RoleName];
}
