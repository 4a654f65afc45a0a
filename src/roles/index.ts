import { namesOf, type Plan } from '../engine/step.ts';
import type { RoleName, UserData } from '../input/user-data/user-data.ts';
import type { Bootstrap } from '../steps/context.ts';
import { inspect } from '../steps/inspect.ts';
import { controlPlaneInit } from './control-plane-init.ts';
import { controlPlaneJoin, externalEtcdControlPlaneJoin } from './control-plane-join.ts';
import { etcdInit } from './etcd-init.ts';
import { etcdJoin } from './etcd-join.ts';
import { workerJoin } from './worker-join.ts';

const plans: Record<RoleName, Plan<Bootstrap>> = {
  ControlPlaneInit: controlPlaneInit,
  ControlPlaneJoin: controlPlaneJoin,
  WorkerJoin: workerJoin,
  EtcdadmInit: etcdInit,
  EtcdadmJoin: etcdJoin,
};

export function planOf({ role, files }: UserData): Plan<Bootstrap> {
  const gives = (name: string) =>
    files.some(({ path, content }) => path.endsWith(`/pki/${name}`) && content.toString().trim());
  // A node that gets an etcd client key, but not the CA's, cannot make a member's certificates.
  const isExternal = role === 'ControlPlaneJoin' && gives('apiserver-etcd-client.key') && !gives('etcd/ca.key');
  return isExternal ? externalEtcdControlPlaneJoin : plans[role];
}

/** `inspect` comes before the user-data is read, so it is in no role's list. */
export function stepNames(userData: UserData): string[] {
  return [inspect.name, ...namesOf(planOf(userData))];
}
