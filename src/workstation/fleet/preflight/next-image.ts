import { skipped } from '../../../checks/finding.ts';
import type { Sources } from '../../../checks/runner.ts';
import { type Cluster, diagnosisOf } from '../../reach/cluster.ts';
import type { CapiCluster } from '../../reach/cluster-api.ts';
import { listNodes } from '../../reach/objects.ts';
import { listNodeGroups, type NodeGroup } from '../adoption/groups.ts';
import { identifier } from '../adoption/images.ts';
import { installedImages } from '../adoption/installed.ts';

/** What a management cluster holds for each control plane, or why it could not be read. */
export type ControlPlanes = (NodeGroup & { installed?: Map<string, string> })[] | string;

/** A cluster as its management cluster knows it. */
export type Managed = { object: CapiCluster; controlPlanes: ControlPlanes };

const elsewhere = 'Not seen: only its management cluster knows. Run preflight --all-clusters there.';

/** The image does not decide the verdict, so a failure here is only a note. */
export async function readControlPlanes(management: Cluster): Promise<ControlPlanes> {
  try {
    const groups = (await listNodeGroups(management)).filter(({ role }) => role === 'control-plane');
    return await Promise.all(
      groups.map(async (group) => ({ ...group, installed: await installedImages(management, group.cluster) })),
    );
  } catch (error) {
    const { id, seen } = diagnosisOf(error);
    return id === 'not-a-management-cluster' ? elsewhere : `Not seen: ${seen}`;
  }
}

/** Without `managed`, the cluster is asked about itself: a management cluster has the Machines of its own Nodes. */
export function nextImageSource(cluster: Cluster, target?: number, managed?: Managed): Sources['nextImages'] {
  return async (check) => {
    const controlPlanes = managed?.controlPlanes ?? (await readControlPlanes(cluster));
    if (typeof controlPlanes === 'string') return skipped(controlPlanes);
    const { name, namespace } = managed?.object.metadata ?? {};
    const nodes = managed ? [] : (await listNodes(cluster)).map(({ metadata }) => metadata.name);
    const group = controlPlanes.find(
      (one) =>
        (one.cluster === name && one.namespace === namespace) ||
        one.machines.some(({ status }) => nodes.includes(status.nodeRef?.name ?? '')),
    );
    if (!group) return skipped(elsewhere);
    const { template, installed, version = '' } = group;
    if (template?.isBottlerocket === false) return skipped('The control plane does not run Bottlerocket.');
    if (!template?.image) return skipped("Not seen: the control plane's template was not found, or names no image.");

    const identify = identifier({ signal: cluster.signal });
    const nextVersion = target ? `1.${target}` : version;
    const next = installed?.get(nextVersion);
    // An upgrade writes the template anew from the Bundles.
    const isUpgrade = nextVersion !== version;
    const findings = await check({
      template: isUpgrade && next ? undefined : await identify(template.image, template),
      installed: next ? await identify(next, template) : undefined,
    });
    const isUnseen = !next && (isUpgrade || installed);
    return isUnseen
      ? [findings, skipped(`Not seen: no installed Bundles has ${nextVersion} for it.`)].flat()
      : findings;
  };
}
