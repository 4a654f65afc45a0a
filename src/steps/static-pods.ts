import { isRealManifest, renderedManifest } from '../bottlerocket/static-pods.ts';
import { problemAt } from '../checks/on-machine.ts';
import { blocked, done, waitingUntimed } from '../engine/step.ts';
import { identifyData } from '../etcd/client/data-directory.ts';
import { etcdPod } from '../etcd/client/pod.ts';
import { requireSite } from '../etcd/local/site.ts';
import { allManifests } from '../kubeadm/outputs.ts';
import { kubeVip } from '../node/pods/health.ts';
import { type Action, type Context, handOverMissing, type Step } from '../node/step.ts';
import { guardedBy } from './prerequisites.ts';

const controllers = ['kube-controller-manager', 'kube-scheduler'];

/** Longer than kube-vip's lease of 15 s, for which a running cluster's address can be silent while it changes hands. */
const endpointSilence = 20_000;

function handOverDue(context: Context, isDue: (key: string) => boolean): Action | undefined {
  const { files } = context;
  // Once an etcd has started, its manifest is never replaced.
  const hasStarted = (): boolean => identifyData(files, requireSite(context).dataDir) !== 'none';
  const isSettled = (key: string): boolean =>
    key === etcdPod && isRealManifest(renderedManifest(files, key)) && hasStarted();
  const due = Object.entries(allManifests(files)).filter(([key]) => isDue(key) && !isSettled(key));
  return handOverMissing(context, Object.fromEntries(due));
}

/** kube-vip could win the cluster's address for an API server that is live but not ready, so it follows later. */
export const staticPods = guardedBy('control-plane', {
  name: 'static-pods',
  look: (context) => handOverDue(context, (key) => key !== etcdPod && key !== kubeVip) ?? done(),
});

/**
 * The controllers are left out. Without an API server they would fail, and then back off for seconds.
 * kube-vip follows once the endpoint is known to be free, which is found out while the API server starts.
 */
export const firstStaticPods: Step = {
  name: 'static-pods',
  begin() {
    let answeredAt = Number.NEGATIVE_INFINITY;
    let wasFree = false;
    return {
      async look(context) {
        const others = handOverDue(context, (key) => !controllers.includes(key) && key !== kubeVip);
        if (others) return others;
        const vip = handOverDue(context, (key) => key === kubeVip);
        if (wasFree && !vip) return done();
        const problem = await problemAt('endpoint', context);
        if (problem?.id === 'endpoint-in-use') answeredAt = performance.now();
        if (problem) return blocked(problem);
        wasFree = performance.now() - answeredAt >= endpointSilence;
        return wasFree ? (vip ?? done()) : waitingUntimed('the endpoint to stay silent');
      },
    };
  },
};

export const controllerPods: Step = {
  name: 'controller-pods',
  look: (context) => handOverDue(context, (key) => controllers.includes(key)) ?? done(),
};
