import { renderedManifest } from '../bottlerocket/static-pods.ts';
import { done } from '../engine/step.ts';
import { identifyData } from '../etcd/client/data-directory.ts';
import { etcdPod } from '../etcd/client/pod.ts';
import { requireSite } from '../etcd/membership/site.ts';
import { allManifests } from '../kubeadm/outputs.ts';
import { isRealManifest } from '../kubernetes/pull-pod.ts';
import { kubeVip } from '../node/pods.ts';
import { handOverMissing, type Step } from '../node/step.ts';

const controllers = ['kube-controller-manager', 'kube-scheduler'];

function handingOver(name: string, isDue: (key: string) => boolean): Step {
  return {
    name,
    look(context) {
      const { files } = context;
      // Once an etcd has started, its manifest is never replaced.
      const hasStarted = (): boolean => identifyData(files, requireSite(context).dataDir) !== 'none';
      const isSettled = (key: string): boolean =>
        key === etcdPod && isRealManifest(renderedManifest(files, key)) && hasStarted();
      const due = Object.entries(allManifests(files)).filter(([key]) => isDue(key) && !isSettled(key));
      return handOverMissing(context, Object.fromEntries(due)) ?? done();
    },
  };
}

/** kube-vip could win the cluster's address for an API server that is live but not ready, so it follows later. */
export const staticPods = handingOver('static-pods', (key) => key !== etcdPod && key !== kubeVip);

/** The controllers are left out. Without an API server they would fail, and then back off for seconds. */
export const firstStaticPods = handingOver('static-pods', (key) => !controllers.includes(key));

export const controllerPods = handingOver('controller-pods', (key) => controllers.includes(key));
