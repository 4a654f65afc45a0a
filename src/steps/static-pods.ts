import { handOver, type Manifests, notRendered, renderedManifest } from '../bottlerocket/static-pods.ts';
import { type Action, act, done } from '../engine/step.ts';
import { etcdPod, isRealManifest } from '../etcd/pod.ts';
import { allManifests } from '../kubeadm/outputs.ts';
import type { BootstrapStep, Context } from './context.ts';

export const kubeVip = 'kube-vip';
const controllers = ['kube-controller-manager', 'kube-scheduler'];

/** Undefined once the host has rendered them all, byte for byte. */
export function handOverMissing(context: Context, manifests: Manifests): Action | undefined {
  const missing = notRendered(manifests);
  const names = Object.keys(missing).join(', ');
  return names ? act(`handing over ${names}`, () => handOver(context.host, missing, context)) : undefined;
}

function handingOver(name: string, isDue: (key: string) => boolean): BootstrapStep {
  return {
    name,
    look(context) {
      // A running etcd's manifest is never replaced.
      const isSettled = (key: string) => key === etcdPod && isRealManifest(renderedManifest(key));
      const due = Object.entries(allManifests()).filter(([key]) => isDue(key) && !isSettled(key));
      return handOverMissing(context, Object.fromEntries(due)) ?? done();
    },
  };
}

/** kube-vip could win the cluster's address for a node whose API server is not up, so it follows later. */
export const staticPods = handingOver('static-pods', (key) => key !== etcdPod && key !== kubeVip);

/** Started before there is any API server, the controllers would fail and then back off for seconds. */
export const firstStaticPods = handingOver('static-pods', (key) => !controllers.includes(key));

export const controllerPods = handingOver('controller-pods', (key) => controllers.includes(key));
