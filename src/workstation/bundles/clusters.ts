import * as z from 'zod';
import { childChange, parentSchema } from './children.ts';
import { type Entry, entriesOf } from './manifest.ts';
import { boundedList, eksAnywhereObjects, parseObject, type Source, systemNamespace, unreadable } from './objects.ts';

export type NodeGroup = { name: string; version: string; osFamily?: string };

export type Cluster = {
  /** NAMESPACE/NAME. */
  name: string;
  role: 'management' | 'workload';
  bundles: { name: string } | { unknown: string };
  eksaVersion?: string;
  provider?: string;
  paused: boolean;
  deleting: boolean;
  /** It, or an object that it names, has a change that the controller has not finished with. */
  changing: boolean;
  /** The kinds of such objects that the file lacks, if a change cannot be ruled out without them. */
  unlisted: string[];
  nodeGroups: NodeGroup[];
};

/** The clusters, their releases, and the images of any Bundles that was listed with them. */
export type Fleet = { clusters: Cluster[]; releases: Release[]; installed: Entry[] };

const text = z.string().nullish();
const metadata = z.object({
  name: z.string(),
  namespace: text.transform((namespace) => namespace || 'default'),
  annotations: z.record(z.string(), z.unknown()).nullish(),
  generation: text,
  deletionTimestamp: text,
});
const bundlesRef = z.object({ name: z.string(), namespace: text });
const machines = z.object({ machineGroupRef: z.object({ kind: text, name: text }).nullish() });

const releaseSchema = z.object({ metadata, spec: z.looseObject({ bundlesRef }) });
const machineConfigSchema = z.object({ metadata, spec: z.object({ osFamily: text }) });
const clusterSchema = z.object({
  metadata,
  spec: z.object({
    kubernetesVersion: z.string(),
    eksaVersion: text,
    bundlesRef: bundlesRef.nullish(),
    managementCluster: z.object({ name: text }).nullish(),
    datacenterRef: z.object({ kind: text }).nullish(),
    controlPlaneConfiguration: machines.nullish(),
    externalEtcdConfiguration: machines.nullish(),
    workerNodeGroupConfigurations: boundedList(machines.extend({ name: text, kubernetesVersion: text })).nullish(),
  }),
  status: z.object({ reconciledGeneration: text }).nullish(),
});

type ClusterObject = z.infer<typeof clusterSchema>;
export type Release = z.infer<typeof releaseSchema>;
type MachineConfig = z.infer<typeof machineConfigSchema>;

export function readFleet(source: Source): Fleet {
  const objects = eksAnywhereObjects(source);
  const all = <T>(kinds: RegExp, schema: z.ZodType<T>): T[] =>
    objects.filter(({ kind }) => kinds.test(kind)).map((object) => parseObject(source, object, schema));
  const clusters = all(/^Cluster$/, clusterSchema);
  if (clusters.length === 0) {
    throw unreadable(source, 'It holds no Cluster of anywhere.eks.amazonaws.com.');
  }
  const releases = all(/^EKSARelease$/, releaseSchema).filter(({ metadata }) => metadata.namespace === systemNamespace);
  const parents = all(/^Cluster$/, parentSchema);
  const configs = all(/Config$/, z.object({ kind: z.string(), metadata }));
  const machineConfigs = all(/MachineConfig$/, machineConfigSchema);
  return {
    clusters: clusters.map((cluster, index) => {
      const { name, namespace, annotations, generation, deletionTimestamp } = cluster.metadata;
      const neighbours = configs.filter(({ metadata }) => metadata.namespace === namespace);
      const children = neighbours.map(({ kind, metadata }) => ({ kind, ...metadata }));
      const ofChildren = childChange(parents[index] ?? { spec: {} }, children);
      const isEdited = Boolean(generation && cluster.status && generation !== cluster.status.reconciledGeneration);
      return {
        name: `${namespace}/${name}`,
        role: managerName(cluster) === name ? 'management' : 'workload',
        bundles: bundlesOf(releaseGiver(cluster, clusters), releases),
        eksaVersion: cluster.spec.eksaVersion || undefined,
        provider: cluster.spec.datacenterRef?.kind?.replace(/DatacenterConfig$/, ''),
        paused: annotations?.['anywhere.eks.amazonaws.com/paused'] === 'true',
        deleting: Boolean(deletionTimestamp),
        changing: isEdited || ofChildren.changing,
        unlisted: isEdited ? [] : ofChildren.unlisted,
        nodeGroups: nodeGroupsOf(cluster, machineConfigs),
      };
    }),
    releases,
    installed: objects.filter(({ kind }) => kind === 'Bundles').flatMap((object) => entriesOf(source, object)),
  };
}

/** The controller finds a release by this name, not by its spec.version. */
export function releaseName(eksaVersion: string): string {
  return `eksa-${eksaVersion.replaceAll('+', '-plus-').replaceAll('.', '-')}`;
}

function managerName({ metadata, spec }: ClusterObject): string {
  return spec.managementCluster?.name || metadata.name;
}

/** A workload cluster that names no release is given that of its management cluster. */
function releaseGiver(cluster: ClusterObject, clusters: ClusterObject[]): ClusterObject {
  if (cluster.spec.bundlesRef || cluster.spec.eksaVersion) return cluster;
  return clusters.find(({ metadata }) => metadata.name === managerName(cluster)) ?? cluster;
}

function bundlesOf({ spec }: ClusterObject, releases: Release[]): Cluster['bundles'] {
  const named = ({ namespace, name }: z.infer<typeof bundlesRef>) => ({
    name: `${namespace || systemNamespace}/${name}`,
  });
  if (spec.bundlesRef) return named(spec.bundlesRef);
  if (!spec.eksaVersion) return { unknown: 'it has neither eksaVersion nor bundlesRef' };
  const name = releaseName(spec.eksaVersion);
  const release = releases.find(({ metadata }) => metadata.name === name);
  return release ? named(release.spec.bundlesRef) : { unknown: `the file lacks its EKSARelease, ${name}` };
}

function nodeGroupsOf({ metadata, spec }: ClusterObject, machineConfigs: MachineConfig[]): NodeGroup[] {
  const group = (name: string, config?: z.infer<typeof machines> | null, version?: string | null): NodeGroup => {
    const machineConfig = machineConfigs.find(
      (found) =>
        found.metadata.namespace === metadata.namespace && found.metadata.name === config?.machineGroupRef?.name,
    );
    return { name, version: version || spec.kubernetesVersion, osFamily: machineConfig?.spec.osFamily || undefined };
  };
  return [
    group('control plane', spec.controlPlaneConfiguration),
    ...(spec.externalEtcdConfiguration ? [group('etcd', spec.externalEtcdConfiguration)] : []),
    ...(spec.workerNodeGroupConfigurations ?? []).map((workers, index) =>
      group(`workers ${workers.name || `md-${index}`}`, workers, workers.kubernetesVersion),
    ),
  ];
}
