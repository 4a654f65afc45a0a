import { parseAllDocuments, stringify } from 'yaml';
import * as z from 'zod';
import { type Cluster, type ClusterList, releaseName } from './clusters.ts';
import { failure } from './failure.ts';
import { type BundleEntry, readEntries, systemNamespace } from './manifest.ts';
import { group, type Source, withLineFeeds } from './objects.ts';

export type FirstCluster = {
  cluster: string;
  /** For `kubectl apply` on the management cluster. */
  objects: string;
  /** The clusters that have gone first before, and so use these objects already. No other cluster changes. */
  sharedWith: string[];
  /** The `eksaVersion` that moves the cluster to the new images, and the one that moves it back. */
  eksaVersion: string;
  previousEksaVersion: string;
};

const suffix = 'bootstrapctl';

const bundlesSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: z.string(), labels: z.unknown().optional(), annotations: z.looseObject({}).nullish() }),
});

/**
 * Gives one workload cluster a Bundles of its own. EKS Anywhere finds a Bundles through the EKSARelease that is named
 * after `eksaVersion`, and ignores a version's build metadata when it compares versions. The Bundles' signature covers
 * its name but not its namespace, so the copy keeps the one and changes the other.
 */
export function planFirstCluster(manifest: Source, list: ClusterList, name: string): FirstCluster {
  const cluster = findCluster(list, name);
  if (cluster.role === 'management') throw impossible(`${cluster.name} is a management cluster.`);
  if (!cluster.eksaVersion) throw impossible(`${cluster.name} has no eksaVersion.`);
  const previousEksaVersion = cluster.eksaVersion.replace(new RegExp(`[+.]${suffix}$`), '');
  const release = list.releases.find(({ metadata }) => metadata.name === releaseName(previousEksaVersion));
  if (!release) throw impossible(`The clusters file lacks the EKSARelease ${releaseName(previousEksaVersion)}.`);

  const bundles = bundlesAt(manifest, changedEntry(manifest, cluster, release.spec.bundlesRef.name));
  const namespace = `${systemNamespace}-${suffix}`;
  const eksaVersion = `${previousEksaVersion}${previousEksaVersion.includes('+') ? '.' : '+'}${suffix}`;
  const apiVersion = `${group}/v1alpha1`;
  const bundlesRef = { apiVersion, name: bundles.metadata.name, namespace };
  const objects = [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
    { ...bundles, metadata: { ...bundles.metadata, namespace } },
    {
      apiVersion,
      kind: 'EKSARelease',
      metadata: { name: releaseName(eksaVersion), namespace: systemNamespace },
      spec: { ...release.spec, version: eksaVersion, bundlesRef },
    },
  ];
  // kubectl reads YAML 1.1, in which more words need quotes.
  const documents = objects.map((object) => stringify(object, { version: '1.1', aliasDuplicateObjects: false }));
  const sharedWith = list.clusters.filter((other) => other.eksaVersion === eksaVersion).map((other) => other.name);
  return { cluster: cluster.name, objects: documents.join('---\n'), sharedWith, eksaVersion, previousEksaVersion };
}

function findCluster({ clusters }: ClusterList, name: string): Cluster {
  const matches = clusters.filter((cluster) => cluster.name === name || cluster.name.endsWith(`/${name}`));
  const [match] = matches;
  if (match && matches.length === 1) return match;
  const names = (match ? matches : clusters).map((cluster) => cluster.name).join(', ');
  throw impossible(match ? `${name} could be any of ${names}.` : `There is no cluster ${name}, only ${names}.`);
}

/** An entry of the cluster's own Bundles that gives one of its node groups a custom image. */
function changedEntry(manifest: Source, cluster: Cluster, name: string): BundleEntry {
  const entries = readEntries(manifest).filter(({ bundles }) => bundles.endsWith(`/${name}`));
  if (entries.length === 0) throw impossible(`${cluster.name} uses ${name}, which is not in the manifest.`);
  const versions = [...new Set(cluster.nodeGroups.map(({ version }) => version))];
  const entry = entries.find(({ version, stock }) => !stock && versions.includes(version));
  if (entry) return entry;
  throw impossible(`${cluster.name} runs ${versions.join(' and ')}, for which the manifest has no custom image.`);
}

/** The Bundles of an entry, less what the API server set. It is parsed again, since our reader turns numbers to text. */
function bundlesAt(manifest: Source, { yaml, path }: BundleEntry): z.infer<typeof bundlesSchema> {
  const document = parseAllDocuments(withLineFeeds(manifest.text), { merge: true })[yaml.index]?.toJS();
  const object = path[0] === 'items' ? document.items[path[1] ?? 0] : document;
  const { status: _, ...bundles } = bundlesSchema.parse(object);
  delete bundles.metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'];
  return bundles;
}

function impossible(seen: string): Error {
  return failure('bundles-cannot-go-first', seen);
}
