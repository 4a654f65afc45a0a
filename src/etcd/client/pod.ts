import { flagOf, parsePod } from '../../kubernetes/manifest.ts';
import type { Member } from './members.ts';

/** The key of the etcd pod in the host's settings, and its name. */
export const etcdPod = 'etcd';

export type EtcdManifest = {
  name?: string;
  peerUrl: string;
  initialPeerUrls: string[];
  dataDir?: string;
  quota?: string;
};

/** Reads kubeadm's manifest, which uses flags, and etcdadm's, which uses variables. Undefined for any other pod. */
export function parseEtcdManifest(text: string | undefined): EtcdManifest | undefined {
  const pod = parsePod(text);
  const option = (flag: string): string | undefined => {
    const variable = `ETCD_${flag.toUpperCase().replaceAll('-', '_')}`;
    return flagOf(pod, flag) ?? pod?.spec.containers[0].env?.find(({ name }) => name === variable)?.value;
  };
  const peerUrl = option('initial-advertise-peer-urls');
  if (!peerUrl) return undefined;
  const initialPeerUrls = (option('initial-cluster') ?? '').split(',').flatMap((entry) => entry.split('=')[1] ?? []);
  return {
    name: option('name'),
    peerUrl,
    initialPeerUrls,
    dataDir: option('data-dir'),
    quota: option('quota-backend-bytes'),
  };
}

/** An etcd without data refuses to start unless its manifest lists exactly the cluster's members. */
export function listsExactly(manifest: EtcdManifest, members: Member[]): boolean {
  const sorted = (urls: string[]) => urls.toSorted().join();
  return sorted(manifest.initialPeerUrls) === sorted(members.flatMap(({ peerUrls }) => peerUrls));
}
