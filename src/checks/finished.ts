import { existsSync } from 'node:fs';
import { kubeletCredential, kubeletHasEverJoined } from '../bottlerocket/kubelet.ts';
import { storedManifest } from '../bottlerocket/static-pods.ts';
import { DiagnosedError } from '../diagnoses/diagnosis.ts';
import { decide, ownMember } from '../etcd/decide.ts';
import { etcdPod, isRealManifest } from '../etcd/pod.ts';
import { components, kubeconfigPath, preparedForStackedEtcd } from '../kubeadm/outputs.ts';
import { getClusterConfiguration, hasDnsService } from '../kubernetes/resources.ts';
import { errorMessage } from '../system/errors.ts';
import { requireApi } from './cluster-access.ts';
import { observeEtcd } from './etcd-observe.ts';
import { etcdadmPkiPath, etcdSite } from './etcd-site.ts';
import type { Machine } from './machine.ts';
import { marksOf, ownNode, providerProblem, wantsRoleTaint } from './node.ts';
import { probeFailure } from './static-pods.ts';

/**
 * `unfinished` needs proof that a part of the bootstrap never happened. Poor health is no such proof, since a
 * finished node can fall ill: that is `unknown`.
 */
export type Doubt = { verdict: 'unfinished' | 'unknown'; because: string };

type Inquiry = (machine: Machine & { wantsTaint: boolean }) => Promise<Doubt | undefined>;

const unfinished = (because: string): Doubt => ({ verdict: 'unfinished', because });
const unknown = (because: string): Doubt => ({ verdict: 'unknown', because });

/** Undefined if the node is finished. It reads only, and goes by what is on the node: the user-data may have changed. */
export async function doubtFinished(given: Machine): Promise<Doubt | undefined> {
  const machine = { ...given, userData: undefined, wantsTaint: wantsRoleTaint(given) };
  let firstUnknown: Doubt | undefined;
  for (const inquire of inquiriesForThisNode()) {
    const doubt = await inquire(machine).catch((error: unknown) => {
      return unknown(error instanceof DiagnosedError ? error.diagnosis.seen : errorMessage(error));
    });
    if (doubt?.verdict === 'unfinished') return doubt;
    firstUnknown ??= doubt;
  }
  return firstUnknown;
}

function inquiriesForThisNode(): Inquiry[] {
  if (existsSync(etcdadmPkiPath('ca.crt')) && !kubeletHasEverJoined()) return [handedOver([etcdPod]), healthyVoter];
  if (!existsSync(kubeconfigPath('admin'))) return [kubeletSwitched, initialisedNode];
  const etcd = preparedForStackedEtcd() ? [handedOver([etcdPod]), healthyVoter] : [];
  const first = existsSync(kubeconfigPath('super-admin')) ? [clusterSetUp] : [];
  return [kubeletSwitched, handedOver(components), ...etcd, markedNode, ...first, healthyComponents];
}

const kubeletSwitched: Inquiry = async (machine) => {
  if (!kubeletHasEverJoined()) return unfinished('the kubelet has never joined a cluster');
  if (!kubeletCredential()) return unknown('The kubelet has joined before, but has no certificate now.');
  const settings = await machine.host.kubernetes(machine);
  return settings['standalone-mode'] ? unknown('The kubelet has joined before, but is in standalone mode.') : undefined;
};

function handedOver(keys: string[]): Inquiry {
  return async (machine) => {
    for (const key of keys) {
      if (!isRealManifest(await storedManifest(machine.host, key, machine)))
        return unfinished(`${key} was never started`);
    }
    return undefined;
  };
}

const healthyVoter: Inquiry = async (machine) => {
  const site = etcdSite(machine);
  if (!site) return unknown('There is no usable etcd client certificate.');
  const view = await observeEtcd(machine, site);
  const member = ownMember(view);
  if (member?.isLearner || view.local?.isLearner) return unfinished('its etcd member is a learner');
  if (member && !member.name) return unfinished('its etcd member has never started');
  if (view.list?.linearizable && !member && view.data === 'none' && decide(view).next === 'add-learner') {
    return unfinished('it has no etcd member and no etcd data');
  }
  return decide(view).next === 'done' ? undefined : unknown('Its etcd member is not a healthy voter.');
};

const initialisedNode: Inquiry = async (machine) => {
  const node = await ownNode(machine);
  if (!node) return unknown('The cluster has no Node for it.');
  return providerProblem(node) && unfinished('its Node has no providerID');
};

const markedNode: Inquiry = async (machine) => {
  const node = await ownNode(machine);
  if (!node) return unknown('The cluster has no Node for it.');
  // The taint may have been lifted on purpose since.
  const { role, taint, byKubeadm } = marksOf(node);
  return role && (taint || byKubeadm || !machine.wantsTaint)
    ? undefined
    : unfinished('kubeadm never marked its Node as a control plane');
};

const clusterSetUp: Inquiry = async (machine) => {
  if (!(await machine.host.kubernetes(machine))['cluster-dns-ip']) return unfinished('cluster-dns-ip was never set');
  const api = await requireApi(machine);
  if (!(await getClusterConfiguration(api))) return unfinished('the kubeadm config was never uploaded');
  return (await hasDnsService(api)) ? undefined : unknown('The cluster has no kube-dns Service.');
};

const healthyComponents: Inquiry = async ({ signal }) => {
  for (const key of components) {
    const failure = await probeFailure(key, signal);
    if (failure) return unknown(`${key} is not healthy: ${failure}.`);
  }
  return undefined;
};
