import { kubeletCredential, kubeletHasEverJoined } from '../bottlerocket/kubelet-files.ts';
import type { KubernetesSettings } from '../bottlerocket/kubernetes-settings.ts';
import { storedManifest } from '../bottlerocket/static-pods.ts';
import { DiagnosedError } from '../diagnoses/diagnosis.ts';
import { etcdPod } from '../etcd/client/pod.ts';
import { components } from '../kubeadm/outputs.ts';
import { isRealManifest } from '../kubernetes/pull-pod.ts';
import { getClusterConfiguration, type KubeNode } from '../kubernetes/resources.ts';
import { errorMessage } from '../system/errors.ts';
import { requireApi } from './credentials.ts';
import type { Machine } from './machine.ts';
import { controlPlaneRole, lookUpNode, marksOf, providerProblem, wantsRoleTaint } from './own-node.ts';
import { probe } from './pods.ts';
import { type Profile, profileOf } from './profile.ts';

/**
 * `unfinished` needs proof that a part of the bootstrap never happened. A finished node can fall ill, and an operator
 * can remove its labels, taints and add-ons, so neither is such proof. `unmarked` is a healthy control plane that lacks
 * only kubeadm's mark.
 */
export type Doubt = { verdict: 'unfinished' | 'unmarked' | 'unknown'; because: string };

export const unfinished = (because: string): Doubt => ({ verdict: 'unfinished', because });
export const unknown = (because: string): Doubt => ({ verdict: 'unknown', because });

type Suspect = Machine & { hostSettings: KubernetesSettings; wantsTaint: boolean };
type Inquiry = (suspect: Suspect) => Promise<Doubt | undefined>;

/** Undefined if the node is finished. `doubtMember` judges its etcd member, if it should have one. */
export async function doubtFinished(
  machine: Machine,
  doubtMember: (machine: Machine) => Promise<Doubt | undefined>,
): Promise<Doubt | undefined> {
  // The user-data may have changed since the bootstrap, so the node's own files say what it is.
  const onDisk = profileOf(machine);
  // The file that shows the first node is super-admin.conf, which operators are advised to move away.
  const profile = { ...onDisk, isFirst: onDisk.isFirst || machine.profile.init !== undefined };
  const hostSettings = await machine.host.kubernetes(machine);
  const wantsTaint = machine.profile.kubeadm !== undefined && wantsRoleTaint(machine.profile);
  const suspect = { ...machine, profile, hostSettings, wantsTaint };
  const doubts: Doubt[] = [];
  for (const inquire of inquiriesFor(profile, doubtMember)) {
    const doubt = await inquire(suspect).catch((error: unknown) => {
      return unknown(error instanceof DiagnosedError ? error.diagnosis.seen : errorMessage(error));
    });
    if (doubt?.verdict === 'unfinished') return doubt;
    if (doubt) doubts.push(doubt);
  }
  const unmarked = doubts.find(({ verdict }) => verdict === 'unmarked');
  // A node that is unwell as well as unmarked may need any of the steps.
  return unmarked && doubts.length > 1 ? unfinished(unmarked.because) : doubts[0];
}

function inquiriesFor({ kind, etcd, isFirst }: Profile, doubtMember: Inquiry): Inquiry[] {
  const member = [handedOver([etcdPod]), doubtMember];
  if (kind === 'etcd') return member;
  if (kind === 'worker') return [kubeletSwitched, initialisedNode];
  return [
    handedOver(components),
    kubeletSwitched,
    ...(etcd === 'stacked' ? member : []),
    isFirst ? clusterSetUp : markedNode,
    healthyComponents,
  ];
}

/** A setting cannot be deleted, so a manifest that is missing from the settings was never there. */
function handedOver(keys: string[]): Inquiry {
  return async ({ hostSettings }) => {
    const missing = keys.find((key) => !isRealManifest(storedManifest(hostSettings, key)));
    return missing ? unfinished(`${missing} was never started`) : undefined;
  };
}

const kubeletSwitched: Inquiry = async ({ files, hostSettings, profile }) => {
  const isStandalone = hostSettings['standalone-mode'];
  // Operators delete expired certificates. On a worker, bootstrapping again only gives the kubelet a token.
  const mayHaveLostCertificates = profile.kind === 'control-plane' && !isStandalone;
  if (!kubeletHasEverJoined(files) && !mayHaveLostCertificates) {
    return unfinished('the kubelet has never joined a cluster');
  }
  if (!kubeletCredential(files)) return unknown('The kubelet has been given a cluster, but has no certificate now.');
  return isStandalone ? unknown('The kubelet has joined before, but is in standalone mode.') : undefined;
};

const initialisedNode: Inquiry = async (suspect) => {
  const { node, conflict } = await lookUpNode(suspect);
  if (!node) return unknown(conflict?.seen ?? 'The cluster has no Node for it.');
  return providerProblem(node) && unfinished('its Node has no providerID');
};

const markedNode: Inquiry = async (suspect) => {
  const { node, conflict } = await lookUpNode(suspect);
  if (!node) return unknown(conflict?.seen ?? 'The cluster has no Node for it.');
  const because = 'kubeadm has not marked its Node as a control plane';
  return wasNeverMarked(suspect, node) ? { verdict: 'unmarked', because } : undefined;
};

/** Marking is stock's last act in a join, and it leaves no trace but on the Node. Any one trace is enough. */
function wasNeverMarked({ hostSettings, wantsTaint }: Suspect, node: KubeNode): boolean {
  const { hasRole, hasTaint, isExcluded } = marksOf(node);
  const writers = node.metadata.managedFields.map(({ manager }) => manager);
  if (isExcluded || writers.includes('kubeadm')) return false;
  if (!hasRole) return true;
  // Someone else set the role label. A missing taint then counts only if nobody but kubeadm could have set it.
  const registersTainted = controlPlaneRole in (hostSettings['node-taints'] ?? {});
  return writers.length > 0 && wantsTaint && !hasTaint && !registersTainted;
}

/** Setting the DNS address is stock's last act in an init. The Node's marks and the add-ons come before it. */
const clusterSetUp: Inquiry = async (suspect) => {
  if (!suspect.hostSettings['cluster-dns-ip']) return unfinished('cluster-dns-ip was never set');
  const configuration = await getClusterConfiguration(await requireApi(suspect));
  return configuration ? undefined : unknown('The cluster has no kubeadm-config ConfigMap.');
};

const healthyComponents: Inquiry = async (suspect) => {
  for (const key of components) {
    const failure = await probe(suspect, key);
    if (failure) return unknown(`${key} is not healthy: ${failure.reason}.`);
  }
  return undefined;
};
