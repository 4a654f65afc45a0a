import * as z from 'zod';
import { DiagnosedError, diagnose } from '../../../diagnoses/diagnosis.ts';
import { strings } from '../../../kubernetes/resources.ts';
import type { ApiClient } from '../api/client.ts';
import { type ClusterNode, systemPath } from '../objects.ts';
import { listPods, type PodQuery } from './list.ts';

const podSchema = z.object({
  metadata: z.object({ labels: strings }),
  spec: z.object({ containers: z.array(z.object({ image: z.string() })) }),
});

type Pod = z.infer<typeof podSchema>;

/**
 * An image for a pod that has full power over the node. A tenant can put an image of any name on a node, so the choice
 * rests on what kube-system runs. One that the node holds already comes first, since it needs no registry.
 */
export async function platformImage(api: ApiClient, node: ClusterNode, signal: AbortSignal): Promise<string> {
  const imagesOf = async (query: PodQuery): Promise<string[]> => {
    const pods = await listPods({ api, signal }, systemPath, query, podSchema);
    return pods.filter(isOfPlatform).flatMap(({ spec }) => spec.containers[0]?.image ?? []);
  };
  const { name } = node.metadata;
  const here = await imagesOf({ fieldSelector: `spec.nodeName=${name}` });
  const trusted = here.length > 0 ? here : await imagesOf({ labelSelector: 'k8s-app=kube-proxy', limit: '1' });

  const held = node.status.images.flatMap(({ names }) => names ?? []);
  const isPauseBeside = (image: string): boolean =>
    trusted.some((one) => folderOf(one) === folderOf(image)) && image.startsWith(`${folderOf(image)}pause:`);
  const image = held.find(isPauseBeside) ?? trusted.find((one) => held.includes(one)) ?? trusted[0];
  if (image) return image;
  const seen = `kube-system has no pod whose image could be started on ${name}.`;
  throw new DiagnosedError(diagnose('pod-not-started', seen, { cure: 'Name our image with --image.' }));
}

function isOfPlatform({ metadata: { labels } }: Pod): boolean {
  return labels.tier === 'control-plane' || ['kube-proxy', 'cilium'].includes(labels['k8s-app'] ?? '');
}

function folderOf(image: string): string {
  return image.slice(0, image.lastIndexOf('/') + 1);
}
