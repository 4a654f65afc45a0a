import * as z from 'zod';
import { releaseName } from '../../bundles/clusters.ts';
import { systemNamespace, versionsBundle } from '../../bundles/manifest.ts';
import { type Cluster, list, listIfServed, read } from '../../reach/cluster.ts';
import { named } from '../../reach/cluster-api.ts';
import { withSpec } from './groups.ts';

const api = '/apis/anywhere.eks.amazonaws.com/v1alpha1';

const bundlesRef = named.extend({ namespace: z.string().optional() });
const clusterSchema = withSpec(z.object({ eksaVersion: z.string().optional(), bundlesRef: bundlesRef.optional() }));
const releaseSchema = withSpec(z.object({ bundlesRef }));
const bundlesSchema = withSpec(z.object({ versionsBundles: z.array(versionsBundle) }));

/**
 * The image of each minor in a cluster's installed Bundles, which its templates get at the next change of its spec.
 * Empty if that Bundles is not found, and undefined if EKS Anywhere does not manage the cluster.
 */
export async function installedImages(management: Cluster, name: string): Promise<Map<string, string> | undefined> {
  const clusters = await listIfServed(management, `${api}/clusters`, clusterSchema);
  const spec = clusters?.find(({ metadata }) => metadata.name === name)?.spec;
  if (!spec) return undefined;
  const releases = await list(management, `${api}/namespaces/${systemNamespace}/eksareleases`, releaseSchema);
  const release = releases.find(({ metadata }) => metadata.name === releaseName(spec.eksaVersion ?? ''));
  const found = spec.bundlesRef ?? release?.spec.bundlesRef;
  const path = found && `${api}/namespaces/${found.namespace || systemNamespace}/bundles/${found.name}`;
  const versions = path ? (await read(management, path, bundlesSchema))?.spec.versionsBundles : undefined;
  return new Map(versions?.map((one) => [one.kubeVersion, one.bottlerocketHostContainers.kubeadmBootstrap.uri]));
}
