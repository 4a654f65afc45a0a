import type { ClusterInfo } from '../../../checks/cluster/cluster-info.ts';
import type { EtcdAndNodes } from '../../../checks/cluster/etcd-members.ts';
import type { ControlPlane } from '../../../checks/cluster/nodes.ts';
import type { ClusterVersions } from '../../../checks/cluster/skew.ts';
import type { Sources } from '../../../checks/evidence.ts';
import { type Check, type Findings, skipped } from '../../../checks/finding.ts';
import { components } from '../../../kubeadm/outputs.ts';
import { configMapSchema } from '../../../kubernetes/resources.ts';
import { minorOf } from '../../../kubernetes/version.ts';
import { type Cluster, read } from '../access/cluster.ts';
import { runNodeCheck } from '../access/node-api.ts';
import type { EtcdView, StackedEtcd } from '../etcd-view.ts';
import { hasUserAuth } from '../etcdctl.ts';
import { lookAtNodes } from '../nodes/look.ts';
import {
  isControlPlane,
  memberOf,
  membersOf,
  podsOn,
  type Sight,
  signsOfUnfinishedJoin,
  wasMarkedByKubeadm,
} from '../nodes/standing.ts';
import {
  belongsTo,
  conditionOf,
  configuredVersion,
  isReady,
  listNodes,
  listStaticPods,
  podFlag,
  podsOf,
} from '../objects.ts';
import { tryAdmission } from './admission.ts';
import { readCertificates } from './certificates.ts';

/** The evidence that a workstation can supply. `target` is the minor that the control plane is to be upgraded to. */
export function sourcesFor(cluster: Cluster, etcdView: Promise<EtcdView>, target?: number): Sources {
  const look = lookAtNodes(cluster, { etcdView });
  const withStackedEtcd = async (use: Check<StackedEtcd, Findings>): Promise<Findings> => {
    const etcd = await etcdView;
    return etcd.kind === 'stacked' ? use(etcd) : skipped('Not seen: etcd is external.');
  };
  return {
    api: (check) => runNodeCheck(cluster, check),
    adminApi: (check) => runNodeCheck(cluster, check),
    etcd: (check) => withStackedEtcd(({ health }) => check(health)),
    etcdAuth: (check) => withStackedEtcd(async ({ etcdctl }) => check({ isEnabled: await hasUserAuth(etcdctl) })),
    etcdAndNodes: (check) => withStackedEtcd(async () => check(compareWithNodes((await look).sight))),
    async joins(check) {
      const { joins } = await look;
      // Without etcd's members, a control plane may be a learner. This throws the reason why they are not known.
      if (joins.some(({ state }) => state === 'unknown')) await etcdView;
      return check(joins);
    },
    controlPlanes: async (check) => check(joinedControlPlanes((await look).sight)),
    clusterCertificates: async (check) => check(await readCertificates(cluster)),
    clusterInfo: async (check) => check(await readClusterInfo(cluster)),
    dryRuns: async (check) => check(await tryAdmission(cluster)),
    clusterVersions: async (check) => check({ ...(await readVersions(cluster)), target }),
  };
}

/** Learners have a check of their own, and so have control planes that are still joining. */
export function compareWithNodes(sight: Sight): EtcdAndNodes {
  if (sight.nodes.length === 0) throw new Error('The cluster lists no Node at all.');
  const voters = membersOf(sight).filter(({ isLearner }) => !isLearner);
  const joined = sight.nodes.filter((node) => isControlPlane(node, sight) && wasMarkedByKubeadm(node));
  return {
    orphans: voters.filter((member) => !sight.nodes.some((node) => belongsTo(member, node))),
    memberless: joined.filter((node) => !memberOf(node, sight)).map(({ metadata }) => metadata.name),
  };
}

/** One that is half joined is left to the check `joins`. */
export function joinedControlPlanes(sight: Sight): ControlPlane[] {
  const controlPlanes = sight.nodes.filter((node) => isControlPlane(node, sight));
  if (controlPlanes.length === 0) throw new Error('No Node is a control plane. Was this cluster made with kubeadm?');
  const expected = [...components, ...(podsOf(sight.pods, 'etcd').length > 0 ? ['etcd'] : [])];
  return controlPlanes
    .filter((node) => wasMarkedByKubeadm(node) || signsOfUnfinishedJoin(node, sight).length === 0)
    .map((node) => ({
      name: node.metadata.name,
      notReady: isReady(node) ? undefined : conditionOf(node, 'Ready')?.message || 'it gives no reason.',
      unreadyPods: expected.filter((component) => !podsOf(podsOn(node, sight), component).some(isReady)),
    }));
}

async function readClusterInfo(cluster: Cluster): Promise<ClusterInfo> {
  const [info, pods] = await Promise.all([
    read(cluster, '/api/v1/namespaces/kube-public/configmaps/cluster-info', configMapSchema),
    listStaticPods(cluster),
  ]);
  const closed = podsOf(pods, 'kube-apiserver').find((pod) => podFlag(pod, 'anonymous-auth') === 'false');
  return { data: info?.data, closedOn: closed?.spec.nodeName };
}

async function readVersions(cluster: Cluster): Promise<ClusterVersions> {
  const [nodes, pods, configured] = await Promise.all([
    listNodes(cluster),
    listStaticPods(cluster),
    configuredVersion(cluster),
  ]);
  const images = podsOf(pods, 'kube-apiserver').map(({ spec }) => spec.containers[0]?.image ?? '');
  const tags = images.map((image) => /:(v1\.[^/]*)$/.exec(image)?.[1]);
  return {
    apiServers: [cluster.version, ...tags].map(minorOf).filter(Number.isFinite),
    kubelets: nodes.map(({ metadata, status }) => ({
      name: metadata.name,
      minor: minorOf(status.nodeInfo.kubeletVersion),
    })),
    configured: minorOf(configured) || undefined,
  };
}
