import { join, parse as parsePath } from 'node:path';
import { hostPaths, onHost } from '../bottlerocket/paths.ts';
import type { Manifests } from '../bottlerocket/static-pods.ts';
import { type Kubeconfig, parseKubeconfig } from '../kubernetes/kubeconfig.ts';
import { flagsOf, hostPathOf, type Pod, parsePod } from '../kubernetes/manifest.ts';
import { clusterDnsIn } from '../kubernetes/resources.ts';
import { unlessThrows } from '../system/errors.ts';
import type { FileReader } from '../system/files.ts';
import { bareHost } from '../system/network/addresses.ts';
import { parseCertificate } from '../system/pki.ts';

export const components = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export const pkiPath = (name: string): string => join(hostPaths.kubeadm, 'pki', name);
export const kubeconfigPath = (name: string): string => join(hostPaths.kubeadm, `${name}.conf`);
export const manifestPath = (name: string): string => join(hostPaths.kubeadm, 'manifests', `${name}.yaml`);

export function readCa(files: FileReader): string | undefined {
  const pem = files.text(pkiPath('ca.crt'));
  return parseCertificate(pem) && pem;
}

export function readKubeconfig(files: FileReader, name: string): Kubeconfig | undefined {
  return parseKubeconfig(files.text(kubeconfigPath(name)));
}

/** A manifest that kubeadm wrote, if it is whole. One that was cut short can still parse, but lacks its last key. */
export function readManifest(files: FileReader, name: string): string | undefined {
  const text = files.text(manifestPath(name));
  return text?.endsWith('\nstatus: {}\n') && parsePod(text) ? text : undefined;
}

export const apiServerManifest = (files: FileReader): Pod | undefined =>
  parsePod(readManifest(files, 'kube-apiserver'));

/** The text of each file that one of the API server's flags names, found through the pod's mounts. */
export function apiServerFiles(files: FileReader, flag: string): (string | undefined)[] {
  const pod = apiServerManifest(files);
  const sources = pod ? flagsOf(pod, flag).map((path) => hostPathOf(pod, path)) : [];
  return sources.map((source) => source && files.text(onHost(source)));
}

export const apiServerFile = (files: FileReader, flag: string): string | undefined =>
  apiServerFiles(files, flag).at(-1);

/** The address that kubeadm made the API server's or etcd's manifest for. It notes that in an annotation. */
export function advertisedBy(manifest: string | undefined): string | undefined {
  const annotations = parsePod(manifest)?.metadata.annotations ?? {};
  const endpoint = annotations['kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint'];
  const url = endpoint ? `https://${endpoint}` : annotations['kubeadm.kubernetes.io/etcd.advertise-client-urls'];
  return unlessThrows(() => bareHost(String(url)));
}

/** Everything in the manifests folder, the user-data's pods included. */
export function allManifests(files: FileReader): Manifests {
  const folder = join(hostPaths.kubeadm, 'manifests');
  const names = files.list(folder).filter((name) => /\.(?:yaml|manifest)$/.test(name));
  return Object.fromEntries(names.map((name) => [parsePath(name).name, files.text(join(folder, name)) ?? '']));
}

/** `kubelet-start` writes this file inside the container, so a restart loses it. */
export function readClusterDns(files: FileReader): string[] | undefined {
  const text = files.text('/var/lib/kubelet/config.yaml');
  return text ? unlessThrows(() => clusterDnsIn(text)) : undefined;
}
