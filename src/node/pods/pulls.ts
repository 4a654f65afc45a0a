import type { KubernetesSettings } from '../../bottlerocket/host-settings.ts';
import { containerLogs } from '../../bottlerocket/pod-logs.ts';
import {
  disablePods,
  isPullPod,
  isRealManifest,
  type Manifests,
  renderedManifest,
  storedManifest,
} from '../../bottlerocket/static-pods.ts';
import { act, type Budget, waiting } from '../../engine/step.ts';
import { parsePod } from '../../kubernetes/manifest.ts';
import type { FileReader } from '../../system/files.ts';
import { nodeNameIn } from '../machine.ts';
import { type Action, type Context, handOverMissing, type Verdict } from '../step.ts';
import { explainPulls } from './pull-errors.ts';

// The kubelet does the pulling, since only it has all of the host's mirrors and logins. A setting cannot be deleted,
// so a pod that pulls borrows the key that the real manifest will overwrite.

export function pullBudget({ settings }: Pick<Context, 'settings'>): Budget {
  return { timeout: settings.imagePullTimeout, attempts: 1 };
}

export function wasHandedOver(files: FileReader, settings: KubernetesSettings, key: string): boolean {
  return [storedManifest(settings, key), renderedManifest(files, key)].some(isRealManifest);
}

/** Hands the pods over, and waits until the kubelet has got as far as starting them. Undefined after that. */
export async function awaitPulls(context: Context, pods: Manifests): Promise<Verdict | undefined> {
  const settings = await context.host.kubernetes(context);
  const unfinished = Object.entries(pods).flatMap(([key, manifest]) => {
    const image = awaitedImage(context, settings, key, manifest);
    return image ? [{ key, manifest, image }] : [];
  });
  if (unfinished.length === 0) return undefined;
  const due = Object.fromEntries(unfinished.map(({ key, manifest }) => [key, manifest]));
  const images = unfinished.map(({ image }) => image);
  const pulling = waiting(`the kubelet to pull ${images.join(', ')}`, () => explainPulls(context, images));
  return handOverMissing(context, due) ?? pulling;
}

/** The image of the first container that the kubelet has not tried to start. A try leaves a log. */
function awaitedImage(
  context: Context,
  settings: KubernetesSettings,
  key: string,
  manifest: string,
): string | undefined {
  // A disabled pod has lost its log. We disable a pod only once its images are there, so it is not awaited.
  const isDisabled = settings['static-pods']?.[key]?.enabled === false;
  const pod = parsePod(manifest);
  if (!pod || (isDisabled && storedManifest(settings, key) === manifest)) return undefined;
  const logs = containerLogs(context.files, pod.metadata.name, nodeNameIn(settings, context.network));
  const wasTried = (name: string | undefined): boolean => logs.some(({ container }) => container === name);
  return pod.spec.containers.find(({ name }) => !wasTried(name))?.image;
}

/** An overwritten pod lingers, and the kubelet stalls on its mirror pod if the API server then hangs. */
export function removePullPods({ files }: Context, keys: string[]): Action | undefined {
  const pulling = keys.filter((key) => isPullPod(renderedManifest(files, key)));
  return pulling.length > 0
    ? act('removing the pods that pulled', (writers) => disablePods(writers, pulling))
    : undefined;
}
