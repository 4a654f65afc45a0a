import type { Cluster, ClusterList, NodeGroup } from './clusters.ts';
import type { BundleEntry } from './manifest.ts';
import type { Change } from './replace.ts';

export type Prediction = 'rolls' | 'rolls-if-bottlerocket' | 'unknown' | 'stays';
type Outcome = { verdict: Prediction; reason: string };

export type ClusterRollout = Pick<Cluster, 'name' | 'role' | 'paused' | 'changing' | 'unlisted'> & {
  verdict: Prediction;
  nodeGroups: (Pick<NodeGroup, 'name' | 'version'> & Outcome)[];
};

const gravestFirst: Prediction[] = ['rolls', 'rolls-if-bottlerocket', 'unknown', 'stays'];
const providersWithoutBottlerocket = ['Docker', 'CloudStack', 'Nutanix'];

/** Which machines are replaced, for their bootstrap image alone, once the edited manifest is installed. */
export function predictRollout(list: ClusterList, entries: BundleEntry[], changes: Change[]): ClusterRollout[] {
  const edited = [...changes.map((change) => ({ ...change, image: change.replacement })), ...entries];
  // If --clusters does not list the installed Bundles, the unedited manifest is taken to be installed.
  const current = [...list.installed, ...entries];
  return list.clusters.map((cluster) => {
    const nodeGroups = cluster.nodeGroups.map((group) => ({
      name: group.name,
      version: group.version,
      ...outcomeOf(cluster, group, current, edited),
    }));
    const verdict = gravestFirst.find((grave) => nodeGroups.some((group) => group.verdict === grave)) ?? 'stays';
    const { name, role, paused, changing, unlisted } = cluster;
    return { name, role, paused, changing, unlisted, verdict, nodeGroups };
  });
}

function outcomeOf(
  cluster: Cluster,
  { version, osFamily }: NodeGroup,
  current: BundleEntry[],
  edited: BundleEntry[],
): Outcome {
  const stays = (reason: string): Outcome => ({ verdict: 'stays', reason });
  if (cluster.deleting) return stays('the cluster is being deleted');
  if (providersWithoutBottlerocket.includes(cluster.provider ?? '')) {
    return stays(`${cluster.provider} has no Bottlerocket`);
  }
  if (osFamily && osFamily !== 'bottlerocket') return stays(`runs ${osFamily}`);
  if ('unknown' in cluster.bundles) return { verdict: 'unknown', reason: cluster.bundles.unknown };

  const { name } = cluster.bundles;
  if (!edited.some(({ bundles }) => bundles === name)) return stays(`uses ${name}`);
  const imageIn = (entries: BundleEntry[]): string | undefined =>
    entries.find((entry) => entry.bundles === name && entry.version === version)?.image;
  if (!imageIn(edited)) return { verdict: 'unknown', reason: `the manifest has no ${version}` };
  if (imageIn(edited) === imageIn(current)) return stays('image unchanged');
  return { verdict: osFamily ? 'rolls' : 'rolls-if-bottlerocket', reason: 'image changes' };
}
