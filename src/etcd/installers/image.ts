import { pullPod } from '../../bottlerocket/static-pods.ts';
import { done } from '../../engine/step.ts';
import { clusterConfiguration } from '../../node/cluster-configuration.ts';
import { awaitPulls, pullBudget, removePullPods, wasHandedOver } from '../../node/pods/pulls.ts';
import type { Context, Step } from '../../node/step.ts';
import { etcdPod } from '../client/pod.ts';
import { etcdadmImage } from './etcdadm.ts';
import { kubeadmImage } from './kubeadm.ts';

/** Runs a pod of etcd's image before any member is added. That also shows that the kubelet can run a pod at all. */
export const etcdImage: Step = {
  name: 'etcd-image',
  budget: pullBudget,
  begin() {
    let image: string | undefined;
    return {
      async look(context) {
        const settings = await context.host.kubernetes(context);
        if (wasHandedOver(context.files, settings, etcdPod)) return done('etcd has been handed over before');
        image ??= await imageName(context);
        const pulling = await awaitPulls(context, { [etcdPod]: pullPod(etcdPod, [image]) });
        return pulling ?? removePullPods(context, [etcdPod]) ?? done(image);
      },
    };
  },
};

async function imageName(context: Context): Promise<string> {
  if (context.profile.etcd === 'etcdadm') return etcdadmImage(context);
  const configuration = await clusterConfiguration(context);
  if (!configuration) throw new Error('The cluster has no kubeadm-config ConfigMap.');
  return kubeadmImage(context, configuration);
}
