import { kubeletErrors } from '../../bottlerocket/kubelet.ts';
import { containerLogs } from '../../bottlerocket/pod-logs.ts';
import { disablePod, renderedManifest, storedManifest } from '../../bottlerocket/static-pods.ts';
import { requireApi } from '../../checks/cluster-access.ts';
import { nodeName } from '../../checks/machine.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import { act, done, waiting } from '../../engine/step.ts';
import { etcdPod, isRealManifest, pullPod } from '../../etcd/pod.ts';
import { getClusterConfiguration } from '../../kubernetes/resources.ts';
import type { BootstrapStep, Context } from '../context.ts';
import { handOverMissing } from '../static-pods.ts';

const imageMemory = (): { image?: string; isPulled?: boolean } => ({});

/** Settings cannot be deleted, so the pod that pulls borrows the key which the real manifest will overwrite. */
export const etcdImage: BootstrapStep = {
  name: 'etcd-image',
  budget: (settings) => ({ timeout: settings.imagePullTimeout, attempts: 1 }),
  async look(context) {
    const underKey = [renderedManifest(etcdPod), await storedManifest(context.host, etcdPod, context)];
    if (underKey.some(isRealManifest)) return done('etcd has been handed over before');
    const known = context.memory(imageMemory);
    known.image ??= await imageName(context);
    const { image } = known;
    if (!image) return done('etcd is external');

    const { name, manifest } = pullPod(image);
    known.isPulled ||= containerLogs(name, await nodeName(context)).length > 0;
    // Its log goes with the pod, which is disabled only once it has pulled.
    const enabled = (await context.host.kubernetes(context))['static-pods']?.[etcdPod]?.enabled;
    known.isPulled ||= enabled === false && underKey.includes(manifest);
    // Merely overwritten, the pod would linger, and the kubelet stalls on its mirror pod if the API server then hangs.
    const remove = act('removing the pod that pulled', () => disablePod(context.host, etcdPod, context));
    if (known.isPulled) return renderedManifest(etcdPod) ? remove : done(image);
    const explain = async () => {
      const errors = await kubeletErrors(context, image);
      return diagnose('image-not-pulled', [`${image} is not on the node yet.`, ...errors.slice(-1)].join('\n'));
    };
    return handOverMissing(context, { [etcdPod]: manifest }) ?? waiting(`the kubelet to pull ${image}`, explain);
  },
};

async function imageName(context: Context): Promise<string | undefined> {
  const { userData, signal, log } = context;
  if (userData.role === 'EtcdadmJoin') return `${userData.config.repository}:v${userData.config.version}`;
  const configuration = await getClusterConfiguration(await requireApi(context));
  if (!configuration) throw new Error('The cluster has no kubeadm-config ConfigMap.');
  if (configuration.etcd.external) return undefined;
  const { imageRepository = configuration.imageRepository, imageTag } = configuration.etcd.local ?? {};
  if (imageRepository && imageTag) return `${imageRepository}/etcd:${imageTag}`;
  const images = await context.kubeadm.run(['config', 'images', 'list'], { documents: [configuration], signal, log });
  const image = images.split('\n').find((line) => /\/etcd:/.test(line));
  if (!image) throw new Error('`kubeadm config images list` names no etcd image.');
  return image;
}
