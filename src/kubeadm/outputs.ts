import { existsSync } from 'node:fs';
import { join, parse as parsePath } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod';
import { hostPaths } from '../bottlerocket/paths.ts';
import type { Manifests } from '../bottlerocket/static-pods.ts';
import { type Kubeconfig, parseKubeconfig } from '../kubernetes/kubeconfig.ts';
import { flagOf, parsePod } from '../kubernetes/manifest.ts';
import { unlessThrows } from '../system/errors.ts';
import { listFolder, readFile } from '../system/files.ts';
import { parseCertificate } from '../system/pki.ts';

export const components = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export const pkiPath = (name: string): string => join(hostPaths.kubeadm, 'pki', name);
export const kubeconfigPath = (name: string): string => join(hostPaths.kubeadm, `${name}.conf`);
export const manifestPath = (name: string): string => join(hostPaths.kubeadm, 'manifests', `${name}.yaml`);

export function readCa(): string | undefined {
  const pem = readFile(pkiPath('ca.crt'));
  return parseCertificate(pem) && pem;
}

export function readKubeconfig(name: string): Kubeconfig | undefined {
  return parseKubeconfig(readFile(kubeconfigPath(name)));
}

/** A manifest that kubeadm wrote, if it is whole. One cut short can still parse, but lacks its last key. */
export function readManifest(name: string): string | undefined {
  const text = readFile(manifestPath(name));
  return text?.endsWith('\nstatus: {}\n') && parsePod(text) ? text : undefined;
}

/** Everything in the manifests folder, the user-data's pods included. */
export function allManifests(): Manifests {
  const folder = join(hostPaths.kubeadm, 'manifests');
  const files = listFolder(folder).filter((file) => /\.(?:yaml|manifest)$/.test(file));
  return Object.fromEntries(files.map((file) => [parsePath(file).name, readFile(join(folder, file)) ?? '']));
}

/** Told from what kubeadm prepared, which can be read while the cluster is down. */
export function preparedForStackedEtcd(): boolean {
  const servers = flagOf(parsePod(readManifest('kube-apiserver')), 'etcd-servers') ?? '';
  return existsSync(pkiPath('etcd/peer.key')) || /^https:\/\/(?:127\.0\.0\.1|\[::1\]):/.test(servers);
}

const kubeletConfigSchema = z.object({
  kind: z.literal('KubeletConfiguration'),
  clusterDNS: z.array(z.string()).default([]),
});

/** From the kubelet config that `kubelet-start` writes. That file is in the container, and goes with it. */
export function readClusterDns(): string[] | undefined {
  const text = readFile('/var/lib/kubelet/config.yaml');
  return text ? kubeletConfigSchema.safeParse(unlessThrows(() => parse(text))).data?.clusterDNS : undefined;
}
