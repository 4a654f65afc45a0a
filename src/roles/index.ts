import { namesOf } from '../engine/step.ts';
import type { UserData } from '../input/user-data/user-data.ts';
import { type Profile, profileFromUserData } from '../node/profile.ts';
import { finalChecks } from '../steps/final-checks.ts';
import { finish } from '../steps/finish.ts';
import { inspect } from '../steps/inspect.ts';
import { controlPlaneInit } from './control-plane-init.ts';
import { externalEtcdControlPlaneJoin, stackedEtcdControlPlaneJoin } from './control-plane-join.ts';
import { etcdadmInit } from './etcd-init.ts';
import { etcdadmJoin } from './etcd-join.ts';
import type { Role } from './role.ts';
import { unmarkedControlPlane } from './unmarked-control-plane.ts';
import { workerJoin } from './worker-join.ts';

export function roleOf(profile: Profile, lacksOnlyMark = false): Role {
  const role = workOf(profile, lacksOnlyMark);
  // The last checks are about a Node, and an etcd machine has none.
  return profile.kind === 'etcd' ? role : { ...role, plan: [role.plan, finalChecks] };
}

function workOf({ kind, isFirst, etcd }: Profile, lacksOnlyMark: boolean): Role {
  if (lacksOnlyMark) return unmarkedControlPlane(etcd === 'stacked');
  if (kind === 'worker') return workerJoin;
  if (kind === 'etcd') return isFirst ? etcdadmInit : etcdadmJoin;
  if (isFirst) return controlPlaneInit;
  return etcd === 'stacked' ? stackedEtcdControlPlaneJoin : externalEtcdControlPlaneJoin;
}

export function stepNames(userData: UserData): string[] {
  return namesOf([inspect, roleOf(profileFromUserData(userData)).plan, finish]);
}
