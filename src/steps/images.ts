import { type Manifests, pullPod } from '../bottlerocket/static-pods.ts';
import { done } from '../engine/step.ts';
import { etcdPod } from '../etcd/client/pod.ts';
import { allManifests, components } from '../kubeadm/outputs.ts';
import { imagesOf, parsePod, probeUrls } from '../kubernetes/manifest.ts';
import { clusterConfiguration } from '../node/cluster-configuration.ts';
import { kubeVip } from '../node/pods/health.ts';
import { awaitPulls, pullBudget, removePullPods, wasHandedOver } from '../node/pods/pulls.ts';
import { type Context, handOverMissing, type Step } from '../node/step.ts';
import { errorMessage } from '../system/errors.ts';

/** The images of each static pod, by its key. */
type Needs = Record<string, string[]>;

/** Starts the pulls while kubeadm makes its keys. It waits for none, and `images` makes up for any that it misses. */
export const startPulls: Step = {
  name: 'start-pulls',
  async look(context) {
    const { files, host, profile, attempt } = context;
    const settings = await host.kubernetes(context);
    const isFresh = (key: string): boolean => !settings['static-pods']?.[key] && !wasHandedOver(files, settings, key);
    if (attempt.performed.length > 0 || !components.every(isFresh)) return done();

    const [foreseen, present] = await Promise.all([foreseenImages(context), context.kubelet.images(context)]);
    const needs = { ...foreseen, ...needsOf(allManifests(files)) };
    // `etcd-image` runs its pod even where the image is present.
    const isDue = (key: string, images: string[]): boolean =>
      isFresh(key) && (isMissing(images, present) || (key === etcdPod && !profile.isFirst));
    const due = Object.entries(needs).filter(([key, images]) => isDue(key, images));
    return (
      handOverMissing(context, Object.fromEntries(due.map(([key, images]) => [key, pullPod(key, images)]))) ?? done()
    );
  },
};

/** Done once the node has the image of every pod that `wait-control-plane` will wait for. */
export const images: Step = {
  name: 'images',
  budget: pullBudget,
  begin() {
    let present: string[] | undefined;
    return {
      async look(context) {
        const { files, host, profile } = context;
        present ??= await context.kubelet.images(context);
        const settings = await host.kubernetes(context);
        const manifests = allManifests(files);
        const needs = Object.entries(needsOf(manifests)).filter(([key]) => key !== etcdPod || profile.isFirst);
        const pods: Manifests = {};
        for (const [key, images] of needs) {
          if (!isMissing(images, present)) continue;
          // A pod that has been handed over may be running, so it keeps its key and does its own pulling.
          pods[key] = (wasHandedOver(files, settings, key) && manifests[key]) || pullPod(key, images);
        }
        const keys = needs.map(([key]) => key);
        return (await awaitPulls(context, pods)) ?? removePullPods(context, keys) ?? done();
      },
    };
  },
};

function isMissing(images: string[], present: string[]): boolean {
  return images.some((image) => !present.includes(image));
}

/** A pod without a probe is never waited for, so its image holds nothing up either. */
function needsOf(manifests: Manifests): Needs {
  const needs: Needs = {};
  for (const [key, text] of Object.entries(manifests)) {
    const pod = parsePod(text);
    const isAwaited = [etcdPod, kubeVip, ...components].includes(key) || probeUrls(pod).length > 0;
    if (pod && isAwaited) needs[key] = imagesOf(pod);
  }
  return needs;
}

/** The images that kubeadm is about to put into its manifests, unless a patch changes them. */
async function foreseenImages(context: Context): Promise<Needs> {
  const { kubeadm, profile, signal, log } = context;
  try {
    const configuration = profile.init
      ? profile.init.documents.find(({ kind }) => kind === 'ClusterConfiguration')
      : await clusterConfiguration(context);
    const listed = configuration ? await kubeadm.images({ documents: [configuration], signal, log }) : [];
    const named = (key: string): string[] => listed.filter((image) => image.includes(`/${key}:`));
    const keys = profile.etcd === 'stacked' ? [etcdPod, ...components] : components;
    return Object.fromEntries(keys.map((key) => [key, named(key)] as const).filter(([, images]) => images.length > 0));
  } catch (error) {
    signal.throwIfAborted();
    log.info(`The pulls will start once kubeadm has written its manifests: ${errorMessage(error)}`);
    return {};
  }
}
