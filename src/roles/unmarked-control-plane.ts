import type { Step } from '../node/step.ts';
import { etcdJoin } from '../steps/etcd-join.ts';
import { files } from '../steps/files.ts';
import { markControlPlane } from '../steps/mark-control-plane.ts';
import type { Role } from './role.ts';

/** kubeadm needs the linked folders. The files in them are left as they are. */
const linksOnly: Step = {
  name: files.name,
  look: (context) => files.look({ ...context, profile: { ...context.profile, userFiles: [] } }),
};

/**
 * For a healthy control plane that lacks only kubeadm's mark. Stock may have stranded it, or someone may have deleted
 * its Node long after, so nothing else is touched. On a healthy voter, `etcd-join` only chooses the fallback.
 */
export function unmarkedControlPlane(hasMember: boolean): Role {
  return { plan: [linksOnly, hasMember ? etcdJoin : [], markControlPlane] };
}
