import { kubeletHasEverJoined } from '../bottlerocket/kubelet-files.ts';
import { storedManifest } from '../bottlerocket/static-pods.ts';
import { etcdPod } from '../etcd/client/pod.ts';
import { components, readManifest } from '../kubeadm/outputs.ts';
import { isRealManifest } from '../kubernetes/pull-pod.ts';
import type { Machine } from './machine.ts';
import { profileOf } from './profile.ts';

/**
 * The settings that a finished node must have, and that this one lacks. Nobody can delete a setting, so the host has
 * lost them, as it does when the power fails before they are synced.
 */
export async function lostSettings(machine: Machine): Promise<string[]> {
  const { files } = machine;
  // The user-data may have changed since the bootstrap, so the node's own files say what it is.
  const { kind, etcd } = profileOf(machine);
  const stored = await machine.host.kubernetes(machine);
  const ofKubelet = kubeletHasEverJoined(files) ? (['api-server', 'cluster-certificate'] as const) : [];
  const member = etcd === 'etcdadm' || readManifest(files, etcdPod) ? [etcdPod] : [];
  const pods = kind === 'control-plane' ? [...member, ...components] : member;
  const lostPods = pods.filter((key) => !isRealManifest(storedManifest(stored, key)));
  return [...ofKubelet.filter((key) => !stored[key]), ...lostPods.map((key) => `static-pods.${key}`)];
}
