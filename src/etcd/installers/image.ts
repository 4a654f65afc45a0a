import { containerLogs } from '../../bottlerocket/pod-logs.ts';
import { disablePod, renderedManifest, storedManifest } from '../../bottlerocket/static-pods.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { act, done, waiting } from '../../engine/step.ts';
import { getClusterConfiguration } from '../../kubernetes/resources.ts';
import { requireApi } from '../../node/credentials.ts';
import { nodeName } from '../../node/profile.ts';
import { type Context, handOverMissing, type Step, type Verdict } from '../../node/step.ts';
import { etcdPod, isRealManifest, pullPod } from '../client/pod.ts';
import { etcdadmImage } from './etcdadm.ts';
import { kubeadmImage } from './kubeadm.ts';

/** Has the kubelet pull etcd's image before any member is added, by giving it a pod that does nothing else. */
export const etcdImage: Step = {
  name: 'etcd-image',
  budget: (settings) => ({ timeout: settings.imagePullTimeout, attempts: 1 }),
  begin() {
    let image: string | undefined;
    return {
      async look(context) {
        // A setting cannot be deleted, so the pull pod borrows the key that etcd's own manifest will overwrite.
        const stored = storedManifest(await context.host.kubernetes(context), etcdPod);
        const rendered = renderedManifest(context.files, etcdPod);
        if ([stored, rendered].some(isRealManifest)) return done('etcd has been handed over before');
        image ??= await imageName(context);
        return lookAtPull(context, image);
      },
    };
  },
};

async function lookAtPull(context: Context, image: string): Promise<Verdict> {
  const { files } = context;
  const { name, manifest } = pullPod(image);
  const settings = await context.host.kubernetes(context);
  const hasRun = containerLogs(files, name, await nodeName(context)).length > 0;
  // The kubelet deletes the log with the pod, but we disable the pod only after it has run.
  const isDisabled = settings['static-pods']?.[etcdPod]?.enabled === false;
  const wasRemoved = isDisabled && storedManifest(settings, etcdPod) === manifest;
  if (!hasRun && !wasRemoved) {
    const pulling = waiting(`the kubelet to pull ${image}`, () => explainPull(context, image));
    return handOverMissing(context, { [etcdPod]: manifest }) ?? pulling;
  }
  if (!renderedManifest(files, etcdPod)) return done(image);
  // An overwritten pod lingers, and the kubelet stalls on its mirror pod if the API server then hangs.
  return act('removing the pod that pulled', (hands) => disablePod(hands, etcdPod));
}

async function explainPull(context: Context, image: string): Promise<Diagnosis> {
  const errors = await context.kubelet.errors(context, image);
  return diagnose('image-not-pulled', [`${image} is not on the node yet.`, ...errors.slice(-1)].join('\n'));
}

async function imageName(context: Context): Promise<string> {
  if (context.profile.etcd === 'etcdadm') return etcdadmImage(context);
  const configuration = await getClusterConfiguration(await requireApi(context));
  if (!configuration) throw new Error('The cluster has no kubeadm-config ConfigMap.');
  return kubeadmImage(context, configuration);
}
