import { handOver, type Manifests, notRendered, renderedManifest } from '../bottlerocket/static-pods.ts';
import { type Action, act, done } from '../engine/step.ts';
import { etcdPod, isRealManifest } from '../etcd/pod.ts';
import { allManifests } from '../kubeadm/outputs.ts';
import type { BootstrapStep, Context } from './context.ts';

export const kubeVip = 'kube-vip';

/** Undefined once the host has rendered them all, byte for byte. */
export function handOverMissing(context: Context, manifests: Manifests): Action | undefined {
  const missing = notRendered(manifests);
  const names = Object.keys(missing).join(', ');
  return names ? act(`handing over ${names}`, () => handOver(context.host, missing, context)) : undefined;
}

export const staticPods: BootstrapStep = {
  name: 'static-pods',
  look(context) {
    const manifests = allManifests();
    const joining = context.userData.role === 'ControlPlaneJoin';
    if (joining || isRealManifest(renderedManifest(etcdPod))) delete manifests[etcdPod];
    // It could win the cluster's address for a node whose API server is not up, so it follows later.
    if (joining) delete manifests[kubeVip];
    return handOverMissing(context, manifests) ?? done();
  },
};
