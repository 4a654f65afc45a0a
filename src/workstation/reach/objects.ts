import * as z from 'zod';
import type { Member } from '../../etcd/client/members.ts';
import {
  nodeSchema as basicNodeSchema,
  conditionsSchema,
  configMapSchema,
  strings,
} from '../../kubernetes/resources.ts';
import { bareHost, canonicalAddress } from '../../system/network/addresses.ts';
import { type Cluster, list, read } from './cluster.ts';

export const systemPath = '/api/v1/namespaces/kube-system';

export type Condition = z.infer<typeof conditionsSchema>[number];

const { metadata, spec, status } = basicNodeSchema.shape;
const nodeSchema = z.object({
  metadata: metadata.extend({ creationTimestamp: z.string() }),
  spec,
  status: status.extend({
    allocatable: z.object({ pods: z.coerce.number().optional().catch(undefined) }).optional(),
    images: z.array(z.object({ names: z.array(z.string()).nullish() })).default([]),
    nodeInfo: status.shape.nodeInfo.extend({ kubeletVersion: z.string(), osImage: z.string() }),
  }),
});

const staticPodSchema = z.object({
  metadata: z.object({
    name: z.string(),
    labels: strings,
    annotations: strings,
    resourceVersion: z.string().optional(),
  }),
  spec: z.object({
    nodeName: z.string().default(''),
    containers: z.array(z.object({ image: z.string(), command: z.array(z.string()).default([]) })),
  }),
  status: z.object({ conditions: conditionsSchema }),
});

const eventSchema = z.object({
  metadata: z.object({ name: z.string(), annotations: strings }),
  involvedObject: z.object({ name: z.string() }),
  reason: z.string().default(''),
  message: z.string().default(''),
  lastTimestamp: z.string().nullish(),
});

export type ClusterNode = z.infer<typeof nodeSchema>;
export type StaticPod = z.infer<typeof staticPodSchema>;
export type NodeEvent = z.infer<typeof eventSchema>;

export function listNodes(cluster: Cluster): Promise<ClusterNode[]> {
  return list(cluster, '/api/v1/nodes', nodeSchema);
}

/** The pods that kubeadm's manifests make: etcd, the API server, the controller manager and the scheduler. */
export async function listStaticPods(cluster: Cluster): Promise<StaticPod[]> {
  const pods = await list(cluster, `${systemPath}/pods?labelSelector=tier%3Dcontrol-plane`, staticPodSchema);
  return pods.filter(({ metadata }) => 'kubernetes.io/config.mirror' in metadata.annotations);
}

export function listOurEvents(cluster: Cluster): Promise<NodeEvent[]> {
  return list(cluster, '/api/v1/namespaces/default/events?fieldSelector=source%3Dbootstrapctl', eventSchema);
}

/** The data of the ConfigMap by which a joining machine finds the cluster. */
export async function readClusterInfo(cluster: Cluster): Promise<Record<string, string> | undefined> {
  return (await read(cluster, '/api/v1/namespaces/kube-public/configmaps/cluster-info', configMapSchema))?.data;
}

export function conditionOf(object: { status: { conditions: Condition[] } }, type: string): Condition | undefined {
  return object.status.conditions.find((condition) => condition.type === type);
}

export function isReady(object: { status: { conditions: Condition[] } }): boolean {
  return conditionOf(object, 'Ready')?.status === 'True';
}

export function podsOf(pods: StaticPod[], component: string): StaticPod[] {
  return pods.filter(({ metadata }) => metadata.labels.component === component);
}

/** Those of the `components` that have no Ready pod among `pods`. */
export function withoutReadyPod(components: string[], pods: StaticPod[]): string[] {
  return components.filter((component) => !podsOf(pods, component).some(isReady));
}

export function podFlag({ spec }: StaticPod, name: string): string | undefined {
  const prefix = `--${name}=`;
  return spec.containers[0]?.command.findLast((word) => word.startsWith(prefix))?.slice(prefix.length);
}

/** A member has its Node's name once it has started. Until then, only its address tells whose it is. */
export function belongsTo({ name, peerUrls }: Member, { metadata, status }: ClusterNode): boolean {
  if (name) return name === metadata.name;
  const provided = metadata.annotations['alpha.kubernetes.io/provided-node-ip']?.split(',') ?? [];
  const addresses = [...status.addresses.map(({ address }) => address), ...provided].map(canonicalAddress);
  return peerUrls.some((url) => addresses.includes(bareHost(url)));
}
