import { BlockedError } from '../diagnoses/diagnosis.ts';
import { type Budget, blocked, done, waiting } from '../engine/step.ts';
import { etcdPod } from '../etcd/client/pod.ts';
import { allManifests } from '../kubeadm/outputs.ts';
import { assertReady } from '../kubernetes/api.ts';
import { requireApi } from '../node/credentials.ts';
import { crashLoop, explainUnhealthy, kubeVip, podFailure } from '../node/pods.ts';
import { type Context, handOverMissing, type Step, type Verdict } from '../node/step.ts';

/** Each of these needs the one before it, so the first that fails is the cause. */
const upToTheEndpoint = [etcdPod, 'kube-apiserver', kubeVip];

function budget({ settings }: Pick<Context, 'settings'>): Budget {
  return { timeout: settings.waitControlPlaneTimeout, attempts: settings.waitControlPlaneAttempts };
}

/** kubeadm's phase of this name waits for nothing on most versions, and cannot be run alone on the rest. */
export const waitControlPlane: Step = {
  name: 'wait-control-plane',
  budget,
  look: (context) => lookAtPods(context, [...upToTheEndpoint, ...Object.keys(allManifests(context.files))]),
};

export const waitApiServer: Step = {
  name: 'wait-api-server',
  budget,
  look: (context) => lookAtPods(context, upToTheEndpoint),
};

async function lookAtPods(context: Context, keys: string[]): Promise<Verdict> {
  const manifests = allManifests(context.files);
  const vip = manifests[kubeVip];
  for (const key of new Set(keys.filter((name) => name in manifests))) {
    const handing = key === kubeVip && vip && handOverMissing(context, { [kubeVip]: vip });
    if (handing) return handing;
    const failure = await podFailure(context, key);
    if (failure) return waiting(`${key} to be healthy`, () => explainUnhealthy(context, key, failure));
  }
  try {
    await assertReady(await requireApi(context));
    return done();
  } catch (error) {
    const crash = error instanceof BlockedError && vip && (await crashLoop(context, kubeVip));
    if (crash) return blocked(crash);
    throw error;
  }
}
