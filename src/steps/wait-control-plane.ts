import { checkEndpoint } from '../checks/cluster-access.ts';
import { crashLoop, explainUnhealthy, probeFailure } from '../checks/static-pods.ts';
import { BlockedError } from '../diagnoses/diagnosis.ts';
import { blocked, done, type Verdict, waiting } from '../engine/step.ts';
import { etcdPod } from '../etcd/pod.ts';
import { allManifests } from '../kubeadm/outputs.ts';
import type { BootstrapStep, Context } from './context.ts';
import { handOverMissing, kubeVip } from './static-pods.ts';

/** Each of these needs the one before it, so the first that fails is the cause. */
const upToTheEndpoint = [etcdPod, 'kube-apiserver', kubeVip];

/** kubeadm's phase of this name waits for nothing on most versions, and cannot be run alone on the rest. */
export const waitControlPlane: BootstrapStep = {
  name: 'wait-control-plane',
  budget: (settings) => ({ timeout: settings.waitControlPlaneTimeout, attempts: settings.waitControlPlaneAttempts }),
  look: (context) => lookAtPods(context, [...new Set([...upToTheEndpoint, ...Object.keys(allManifests())])]),
};

export const waitApiServer: BootstrapStep = {
  ...waitControlPlane,
  name: 'wait-api-server',
  look: (context) => lookAtPods(context, upToTheEndpoint),
};

async function lookAtPods(context: Context, keys: string[]): Promise<Verdict> {
  const manifests = allManifests();
  const vip = manifests[kubeVip];
  for (const key of keys.filter((name) => name in manifests)) {
    const handOver = key === kubeVip && vip && handOverMissing(context, { [kubeVip]: vip });
    if (handOver) return handOver;
    const failure = await probeFailure(key, context.signal);
    if (failure) return waiting(`${key} to be healthy`, () => explainUnhealthy(context, key, failure));
  }
  try {
    await checkEndpoint(context);
    return done();
  } catch (error) {
    const crash = error instanceof BlockedError && vip && (await crashLoop(context, kubeVip));
    if (crash) return blocked(crash);
    throw error;
  }
}
