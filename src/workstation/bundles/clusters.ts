import * as z from 'zod';
import { type BundleEntry, entriesOf, systemNamespace } from './manifest.ts';
import { boundedList, parseObject, readObjects, type Source, unreadable } from './objects.ts';

export type NodeGroup = { name: string; version: string; osFamily?: string | null };

export type Cluster = PendingChange & {
  /** NAMESPACE/NAME. */
  name: string;
  role: 'management' | 'workload';
  bundles: { name: string } | { unknown: string };
  provider?: string;
  paused: boolean;
  deleting: boolean;
  nodeGroups: NodeGroup[];
};

type PendingChange = {
  /** The Cluster, or a config that it names, has a change that the controller has not finished with. */
  changing: boolean;
  /** The kinds of config that the file lacks, if a change cannot be ruled out without them. */
  unlisted: string[];
};

/** The clusters, and the images of any Bundles that was listed with them. */
export type ClusterList = { clusters: Cluster[]; installed: BundleEntry[] };

const text = z.string().nullish();
const metadata = z.object({
  name: z.string(),
  namespace: text.transform((namespace) => namespace || 'default'),
  annotations: z.record(z.string(), z.unknown()).nullish(),
  generation: text,
  deletionTimestamp: text,
});
const bundlesRef = z.object({ name: z.string(), namespace: text });
const reference = z.object({ kind: text, name: text }).nullish();
const machines = z.object({ machineGroupRef: reference });

const releaseSchema = z.object({ metadata, spec: z.object({ bundlesRef }) });
const configSchema = z.object({ kind: z.string(), metadata, spec: z.object({ osFamily: text }).nullish() });
const clusterSchema = z.object({
  metadata,
  spec: z.object({
    kubernetesVersion: z.string(),
    eksaVersion: text,
    bundlesRef: bundlesRef.nullish(),
    managementCluster: reference,
    datacenterRef: reference,
    gitOpsRef: reference,
    identityProviderRefs: boundedList(reference).nullish(),
    controlPlaneConfiguration: machines.nullish(),
    externalEtcdConfiguration: machines.nullish(),
    workerNodeGroupConfigurations: boundedList(machines.extend({ name: text, kubernetesVersion: text })).nullish(),
  }),
  status: z.object({ reconciledGeneration: text, childrenReconciledGeneration: text }).nullish(),
});

type ClusterObject = z.infer<typeof clusterSchema>;
type Release = z.infer<typeof releaseSchema>;
type Config = z.infer<typeof configSchema>;

export function readClusterList(source: Source): ClusterList {
  const objects = readObjects(source);
  const all = <T>(kinds: RegExp, schema: z.ZodType<T>): T[] =>
    objects.filter(({ kind }) => kinds.test(kind)).map((object) => parseObject(source, object, schema));
  const clusters = all(/^Cluster$/, clusterSchema);
  if (clusters.length === 0) throw unreadable(source, 'It holds no Cluster of anywhere.eks.amazonaws.com.');
  const releases = all(/^EKSARelease$/, releaseSchema).filter(({ metadata }) => metadata.namespace === systemNamespace);
  const allConfigs = all(/Config$/, configSchema);
  return {
    clusters: clusters.map((cluster) => {
      const { name, namespace, annotations, deletionTimestamp } = cluster.metadata;
      const configs = allConfigs.filter(({ metadata }) => metadata.namespace === namespace);
      const managerName = cluster.spec.managementCluster?.name || name;
      // A workload cluster that names no release is given that of its management cluster.
      const namesRelease = cluster.spec.bundlesRef || cluster.spec.eksaVersion;
      const manager = clusters.find(({ metadata }) => metadata.name === managerName) ?? cluster;
      return {
        name: `${namespace}/${name}`,
        role: managerName === name ? 'management' : 'workload',
        bundles: bundlesOf(namesRelease ? cluster : manager, releases),
        provider: cluster.spec.datacenterRef?.kind?.replace(/DatacenterConfig$/, ''),
        paused: annotations?.['anywhere.eks.amazonaws.com/paused'] === 'true',
        deleting: Boolean(deletionTimestamp),
        nodeGroups: nodeGroupsOf(cluster, configs),
        ...pendingChange(cluster, configs),
      };
    }),
    installed: objects.filter(({ kind }) => kind === 'Bundles').flatMap((object) => entriesOf(source, object)),
  };
}

/** The controller finds a release by this name, not by its spec.version. */
export function releaseName(eksaVersion: string): string {
  return `eksa-${eksaVersion.replaceAll('+', '-plus-').replaceAll('.', '-')}`;
}

function bundlesOf({ spec }: ClusterObject, releases: Release[]): Cluster['bundles'] {
  const name = spec.eksaVersion && releaseName(spec.eksaVersion);
  const found = spec.bundlesRef ?? releases.find(({ metadata }) => metadata.name === name)?.spec.bundlesRef;
  if (found) return { name: `${found.namespace || systemNamespace}/${found.name}` };
  return { unknown: name ? `the file lacks its EKSARelease, ${name}` : 'it has neither eksaVersion nor bundlesRef' };
}

function nodeGroupsOf({ spec }: ClusterObject, configs: Config[]): NodeGroup[] {
  const machineConfigs = configs.filter(({ kind }) => kind.endsWith('MachineConfig'));
  const group = (name: string, given?: z.infer<typeof machines> | null, version?: string | null): NodeGroup => {
    const config = machineConfigs.find(({ metadata }) => metadata.name === given?.machineGroupRef?.name);
    return { name, version: version || spec.kubernetesVersion, osFamily: config?.spec?.osFamily };
  };
  return [
    group('control plane', spec.controlPlaneConfiguration),
    ...(spec.externalEtcdConfiguration ? [group('etcd', spec.externalEtcdConfiguration)] : []),
    ...(spec.workerNodeGroupConfigurations ?? []).map((workers, index) =>
      group(`workers ${workers.name || `md-${index}`}`, workers, workers.kubernetesVersion),
    ),
  ];
}

/** When the controller has finished, it records the Cluster's generation and the sum of its configs' generations. */
function pendingChange({ metadata, spec, status }: ClusterObject, configs: Config[]): PendingChange {
  const isEdited = Boolean(metadata.generation && status && metadata.generation !== status.reconciledGeneration);
  const recordedSum = Number(status?.childrenReconciledGeneration);
  if (isEdited || !recordedSum) return { changing: isEdited, unlisted: [] };

  const groups = [spec.controlPlaneConfiguration, spec.externalEtcdConfiguration, spec.workerNodeGroupConfigurations];
  const machineConfigs = groups.flat().map((group) => group?.machineGroupRef);
  const references = [spec.datacenterRef, spec.gitOpsRef, ...(spec.identityProviderRefs ?? []), ...machineConfigs];
  // Node groups may share a machine config, which then counts once.
  const distinct = new Map(references.flatMap((one) => (one?.kind ? [[`${one.kind}/${one.name}`, one]] : [])));

  let leastSum = 0;
  const unlisted = new Set<string>();
  for (const { kind, name } of distinct.values()) {
    const config = configs.find((one) => one.kind === kind && one.metadata.name === name);
    const generation = Number(config?.metadata.generation);
    if (!generation) unlisted.add(kind ?? '');
    // Every object has a generation of at least 1.
    leastSum += generation || 1;
  }
  if (leastSum > recordedSum) return { changing: true, unlisted: [] };
  // On Snow and Tinkerbell, the sum also counts objects that the machine configs name.
  const isWholeSum = unlisted.size === 0 && !/^(?:Snow|Tinkerbell)/.test(spec.datacenterRef?.kind ?? '');
  return { changing: isWholeSum && leastSum !== recordedSum, unlisted: [...unlisted] };
}
