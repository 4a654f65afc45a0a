import type { EtcdAndMachines } from '../../../checks/cluster/etcd-members.ts';
import { firstMinorWithEtcd36 } from '../../../checks/cluster/etcd-upgrade.ts';
import type { ClusterInfo } from '../../../checks/cluster/join-needs.ts';
import type { ControlPlane, Worker } from '../../../checks/cluster/nodes.ts';
import { type Check, couldNotTell, type Findings, skipped } from '../../../checks/finding.ts';
import type { Sources } from '../../../checks/runner.ts';
import type { ClusterVersions } from '../../../checks/versions.ts';
import { DiagnosedError } from '../../../diagnoses/diagnosis.ts';
import type { EtcdHealth } from '../../../etcd/health/judge.ts';
import { components } from '../../../kubeadm/outputs.ts';
import { type ClusterConfiguration, getClusterConfiguration, minorOf } from '../../../kubernetes/resources.ts';
import { wasMarkedByKubeadm } from '../../../node/identity/own-node.ts';
import type { Cluster } from '../../reach/cluster.ts';
import type { CapiMachine } from '../../reach/cluster-api.ts';
import { hasUserAuth } from '../../reach/etcd/etcdctl.ts';
import { unmatched } from '../../reach/etcd/machines.ts';
import type { EtcdWays } from '../../reach/etcd/route.ts';
import type { ClusterEtcd } from '../../reach/etcd.ts';
import {
  belongsTo,
  type ClusterNode,
  conditionOf,
  isReady,
  listStaticPods,
  podFlag,
  podsOf,
  readClusterInfo,
  withoutReadyPod,
} from '../../reach/objects.ts';
import { lookAtNodes } from '../nodes/report.ts';
import {
  type ClusterSnapshot,
  isControlPlane,
  memberOf,
  membersOf,
  podsOn,
  signsOfUnfinishedJoin,
} from '../nodes/snapshot.ts';
import { readStoredAddresses } from './addresses.ts';
import { tryAdmission } from './admission.ts';
import { readBudgets } from './budgets.ts';
import { readCertificates } from './certificates.ts';
import { tryKubelets } from './kubelets.ts';
import { type Managed, objectsOf } from './management.ts';
import { withNextImages } from './next-image.ts';
import { withNodeApi } from './node-api.ts';
import { readCopies } from './stored-members.ts';

/** Each promise rejects if its subject could not be read. `managed` is undefined if Cluster API has no such cluster. */
type Reads = {
  cluster: Cluster;
  etcdView: Promise<ClusterEtcd>;
  managed: Promise<Managed | undefined>;
  /** The minor that the control plane is to be upgraded to. */
  targetMinor?: number;
  ways?: EtcdWays;
};

/** The evidence that a workstation can supply. A source throws what it could not read, and its checks cannot tell. */
export function sourcesFor({ cluster, etcdView, managed, targetMinor, ways }: Reads): Sources {
  // For checks that only make use of the inventory. Those that need it report why it is missing.
  const inventory = managed.then((known) => known?.inventory).catch(() => undefined);
  const look = inventory.then((known) => lookAtNodes(cluster, etcdView, known));
  const snapshot = async (): Promise<ClusterSnapshot> => (await look).snapshot;
  const configuration = readConfiguration(cluster);
  const ifManaged = async (use: Check<Managed, Findings>): Promise<Findings> => {
    const known = await managed;
    return known ? use(known) : skipped('Cluster API does not manage this cluster.');
  };
  return {
    api: (check) => withNodeApi(cluster, (api) => check({ api })),
    adminApi: (check) => withNodeApi(cluster, (api) => check({ api })),
    etcd: async (check) => check((await etcdView).health),
    etcdOfCluster: async (check) => check((await etcdView).health),
    async etcdAuth(check) {
      const etcd = await etcdView;
      // External etcd was read through its gateway, which user authentication would have closed.
      return check({ isEnabled: etcd.kind === 'stacked' && (await hasUserAuth(etcd.etcdctl)) });
    },
    async etcdSecrets(check) {
      const etcd = await etcdView.catch(() => undefined);
      return etcd?.kind === 'external' ? check({ areRefused: Boolean(etcd.refusesSecrets) }) : [];
    },
    async etcdUpgrade(check) {
      if ((targetMinor ?? 0) < firstMinorWithEtcd36) return [];
      const etcd = await etcdView;
      return check({
        health: etcd.health,
        copies: await readCopies(cluster, etcd, (await inventory)?.machines ?? [], ways),
      });
    },
    async etcdAndMachines(check) {
      const { kind, health } = await etcdView;
      if (kind === 'stacked') return check(compareWithNodes(await snapshot()));
      return ifManaged(({ inventory: { cluster, machines } }) =>
        cluster.spec.managedExternalEtcdRef
          ? check(compareWithMachines(health, machines))
          : skipped('Cluster API does not manage this etcd.'),
      );
    },
    async joins(check) {
      const { joins, unseen } = await look;
      const findings = [await check(joins)].flat();
      if (unseen.length === 0) return findings;
      const troubles = findings.filter(({ result }) => result !== 'fine');
      return [...troubles, ...unseen.map(({ cause }) => couldNotTell(new DiagnosedError(cause)))];
    },
    controlPlanes: async (check) => check(joinedControlPlanes(await snapshot())),
    workers: async (check) => check(workersIn(await snapshot())),
    kubeletPaths: async (check) => check(await tryKubelets(cluster)),
    budgets: async (check) => check(await readBudgets(cluster, await managed.catch(() => undefined))),
    managedObjects: (check) => ifManaged(async (known) => check(await objectsOf(known, (await snapshot()).nodes))),
    controllers: (check) => ifManaged(async ({ controllers }) => check(await controllers)),
    clusterCertificates: async (check) => check(await readCertificates(cluster, await inventory, ways)),
    clusterInfo: async (check) => check(await discoveryOf(cluster)),
    clusterConfiguration: async (check) => check(await configuration),
    async podRanges(check) {
      const [stored, { nodes }] = await Promise.all([configuration, snapshot()]);
      return check({ configuration: stored, taken: nodes.filter(({ spec }) => spec.podCIDR).length });
    },
    storedAddresses: async (check) =>
      check(await readStoredAddresses(cluster, await configuration, (await inventory)?.cluster)),
    dryRuns: async (check) => check(await tryAdmission(cluster)),
    async clusterVersions(check) {
      const [{ kubernetesVersion }, seen] = await Promise.all([configuration, snapshot()]);
      return check({
        ...versionsIn(seen, cluster.version),
        configured: minorOf(kubernetesVersion) || undefined,
        target: targetMinor,
      });
    },
    nextImages: (check) =>
      ifManaged(async ({ inventory: { cluster: object }, images }) =>
        withNextImages({ object, images: await images, targetMinor, signal: cluster.signal }, check),
      ),
  };
}

async function readConfiguration(cluster: Cluster): Promise<ClusterConfiguration> {
  const configuration = await withNodeApi(cluster, getClusterConfiguration);
  if (configuration) return configuration;
  throw new Error('The cluster has no ClusterConfiguration in a ConfigMap kubeadm-config.');
}

function compareWithMachines({ members }: EtcdHealth, machines: CapiMachine[]): EtcdAndMachines {
  const loose = unmatched(members, machines);
  const running = loose.machines.filter(
    ({ metadata, status }) => status.phase === 'Running' && !metadata.deletionTimestamp,
  );
  return {
    kind: 'external',
    orphans: members.filter((member) => !member.isLearner && loose.members.includes(member)),
    memberless: running.map(({ metadata }) => metadata.name),
  };
}

/** Learners have a check of their own, and so have control planes that are still joining. */
export function compareWithNodes(snapshot: ClusterSnapshot): EtcdAndMachines {
  if (snapshot.nodes.length === 0) throw new Error('The cluster lists no Node at all.');
  const voters = membersOf(snapshot).filter(({ isLearner }) => !isLearner);
  const joined = snapshot.nodes.filter((node) => isControlPlane(node, snapshot) && wasMarkedByKubeadm(node));
  return {
    kind: 'stacked',
    orphans: voters.filter((member) => !snapshot.nodes.some((node) => belongsTo(member, node))),
    memberless: joined.filter((node) => !memberOf(node, snapshot)).map(({ metadata }) => metadata.name),
  };
}

/** One that is half joined is left to the check `joins`. */
export function joinedControlPlanes(snapshot: ClusterSnapshot): ControlPlane[] {
  const controlPlanes = snapshot.nodes.filter((node) => isControlPlane(node, snapshot));
  if (controlPlanes.length === 0) throw new Error('No Node is a control plane. Was this cluster made with kubeadm?');
  const expected = [...components, ...(podsOf(snapshot.pods, 'etcd').length > 0 ? ['etcd'] : [])];
  return controlPlanes
    .filter((node) => wasMarkedByKubeadm(node) || signsOfUnfinishedJoin(node, snapshot).length === 0)
    .map((node) => ({
      name: node.metadata.name,
      notReady: whyNotReady(node),
      unreadyPods: withoutReadyPod(expected, podsOn(node, snapshot)),
    }));
}

function workersIn(snapshot: ClusterSnapshot): Worker[] {
  const workers = snapshot.nodes.filter((node) => !isControlPlane(node, snapshot));
  return workers.map((node) => ({ name: node.metadata.name, notReady: whyNotReady(node) }));
}

function whyNotReady(node: ClusterNode): string | undefined {
  return isReady(node) ? undefined : conditionOf(node, 'Ready')?.message || 'it gives no reason.';
}

async function discoveryOf(cluster: Cluster): Promise<ClusterInfo> {
  const [data, pods] = await Promise.all([readClusterInfo(cluster), listStaticPods(cluster)]);
  const closed = podsOf(pods, 'kube-apiserver').find((pod) => podFlag(pod, 'anonymous-auth') === 'false');
  return { data, closedOn: closed?.spec.nodeName };
}

function versionsIn({ nodes, pods }: ClusterSnapshot, serverVersion: string): ClusterVersions {
  const images = podsOf(pods, 'kube-apiserver').map(({ spec }) => spec.containers[0]?.image ?? '');
  const tags = images.map((image) => /:(v1\.[^/]*)$/.exec(image)?.[1]);
  return {
    apiServers: [serverVersion, ...tags].map(minorOf).filter(Number.isFinite),
    kubelets: nodes.map(({ metadata, status }) => ({
      name: metadata.name,
      minor: minorOf(status.nodeInfo.kubeletVersion),
    })),
  };
}
