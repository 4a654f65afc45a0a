import { BlockedError } from '../diagnoses/diagnosis.ts';
import { now } from '../engine/record.ts';
import { act, type Budget, blocked, done, waiting, waitingUntimed } from '../engine/step.ts';
import { etcdPod } from '../etcd/client/pod.ts';
import { allManifests } from '../kubeadm/outputs.ts';
import { skippingForFallback } from '../kubeadm/phases.ts';
import { assertReady } from '../kubernetes/api.ts';
import { requireApi } from '../node/credentials/api.ts';
import { lookUpNode, marksOf, nodeDeleted, wantsRoleTaint } from '../node/identity/own-node.ts';
import { clusterPhase, withCluster } from '../node/kubeadm-call.ts';
import { crashLoop, explainUnhealthy, kubeVip, podFailure } from '../node/pods/health.ts';
import { probe } from '../node/pods/probes.ts';
import { type ActionContext, type Context, handOverMissing, type Step, type Verdict } from '../node/step.ts';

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

export const markControlPlane: Step = { name: 'mark-control-plane', look: lookAtMarks };

/**
 * Runs beside `wait-control-plane`, which explains a dead API server. Its readiness may need a pod, such as a KMS
 * plugin, that is scheduled only once the Node has its role label. So the mark waits for liveness alone.
 */
export const markOnceLive: Step = {
  name: markControlPlane.name,
  begin() {
    const since = performance.now();
    let hasBeenLive = false;
    return {
      async look(context) {
        const { waitControlPlaneTimeout, waitControlPlaneAttempts } = context.settings;
        const mayWait =
          context.attempt.number === 1 &&
          performance.now() - since < waitControlPlaneTimeout * (waitControlPlaneAttempts + 1);
        hasBeenLive ||= !(await probe(context, 'kube-apiserver', 'live'));
        return mayWait && !hasBeenLive ? waitingUntimed('kube-apiserver to start') : lookAtMarks(context);
      },
    };
  },
};

async function lookAtMarks(context: Context): Promise<Verdict> {
  const { profile, state } = context;
  const { name, node, conflict } = await lookUpNode(context);
  if (!node) return blocked(conflict ?? nodeDeleted(name));

  const { fallback } = state;
  const skipPhases = profile.kubeadm?.skipPhases ?? [];
  if (fallback && !fallback.completedAt) {
    return act("kubeadm's join with --skip-phases", async (writers) => {
      await runFallback(context, writers, skipPhases);
      writers.record({ fallback: { ...fallback, completedAt: now() } });
    });
  }
  if (skipPhases.some((phase) => phase.endsWith('mark-control-plane'))) return done('in skipPhases');
  // kubeadm sets the config's other taints too, but a controller may lift those at once, so they are not checked.
  const { hasRole, hasTaint, isExcluded } = marksOf(node);
  const isMarked = hasRole && isExcluded && (hasTaint || !wantsRoleTaint(profile));
  if (isMarked) return done(fallback && 'by the --skip-phases fallback');
  const parent = profile.isFirst ? ['init', 'phase'] : ['join', 'phase', 'control-plane-join'];
  return act("kubeadm's mark-control-plane", (writers) =>
    clusterPhase(context, writers, [...parent, 'mark-control-plane']),
  );
}

function runFallback(context: Context, { kubeadm }: ActionContext, skipPhases: string[]): Promise<void> {
  const choose = (phases: string[]): string[] => skippingForFallback(phases, skipPhases);
  return withCluster(context, {}, (call) => kubeadm.joinSkipping(choose, call));
}
