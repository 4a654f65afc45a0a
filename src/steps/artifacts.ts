import { existsSync } from 'node:fs';
import { advertiseAddress } from '../checks/address.ts';
import { act, done, type Verdict } from '../engine/step.ts';
import { kubeconfigPath, manifestPath, pkiPath, readKubeconfig, readManifest } from '../kubeadm/outputs.ts';
import { flush, moveAside, readFile } from '../system/files.ts';
import { bareHost } from '../system/network.ts';
import { isKeyPair, namesAddress } from '../system/pki.ts';
import type { Context } from './context.ts';

/** Files that kubeadm or etcdadm makes. Neither writes atomically, and neither replaces a torn key or kubeconfig. */
export type Artifact = { paths: string[]; isWhole: boolean };

export function keyPair(stem: string, address?: string): Artifact {
  const paths = [stem.endsWith('/sa') ? `${stem}.pub` : `${stem}.crt`, `${stem}.key`];
  const [certificate, key] = paths.map(readFile);
  return { paths, isWhole: isKeyPair(certificate, key) && (!address || namesAddress(certificate, address)) };
}

/** A serving certificate made for an address that has since been corrected is of no use either. */
export function controlPlanePairs(context: Context, stackedEtcd: boolean): Artifact[] {
  const address = advertiseAddress(context);
  const serving = ['apiserver', ...(stackedEtcd ? ['etcd/server', 'etcd/peer'] : [])];
  const clients = ['apiserver-kubelet-client', 'front-proxy-client'];
  if (stackedEtcd) clients.push('etcd/healthcheck-client', 'apiserver-etcd-client');
  return [...serving.map((name) => keyPair(pkiPath(name), address)), ...clients.map((name) => keyPair(pkiPath(name)))];
}

export function kubeconfig(name: string): Artifact {
  return { paths: [kubeconfigPath(name)], isWhole: readKubeconfig(name) !== undefined };
}

/** The controller manager and the scheduler may be pointed at this node's own API server, by its address. */
export function componentKubeconfigs(context: Context): Artifact[] {
  const hostOf = (name: string) => bareHost(readKubeconfig(name)?.server ?? 'https://none');
  const fitting = [advertiseAddress(context), hostOf('admin')];
  return ['controller-manager', 'scheduler'].map((name) => {
    const { paths, isWhole } = kubeconfig(name);
    return { paths, isWhole: isWhole && fitting.includes(hostOf(name)) };
  });
}

export function manifest(name: string, address = ''): Artifact {
  return { paths: [manifestPath(name)], isWhole: readManifest(name)?.includes(address) ?? false };
}

/** Done when all are whole. Otherwise moves the broken ones aside, unless the user-data gave them, and makes them. */
export function ensure(context: Context, artifacts: Artifact[], label: string, make: () => Promise<void>): Verdict {
  const isGiven = (path: string) => context.userData.files.some((file) => isSameFile(file.path, path));
  const broken = artifacts.filter(({ isWhole, paths }) => !isWhole && !paths.some(isGiven));
  if (broken.length === 0) {
    // Once etcd counts on this node, the cluster may be down until it starts, and these could not be made again.
    flush(artifacts.flatMap(({ paths }) => paths).filter(existsSync));
    return done();
  }
  return act(label, () => {
    for (const path of broken.flatMap(({ paths }) => paths).filter(existsSync)) {
      context.log.warn(`${path} is torn or out of date; moved it to ${moveAside(path)}`);
    }
    return make();
  });
}

function isSameFile(inContainer: string, onHost: string): boolean {
  return onHost.endsWith(inContainer.replace(/^\/etc\/kubernetes\//, '/var/lib/kubeadm/'));
}
