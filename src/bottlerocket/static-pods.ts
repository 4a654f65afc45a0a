import { join } from 'node:path';
import type { Scope } from '../system/command.ts';
import type { FileReader } from '../system/files.ts';
import type { HostSettings, KubernetesSettings } from './host-settings.ts';
import { hostPaths } from './paths.ts';

/** Manifests by their key in the settings. */
export type Manifests = Record<string, string>;

type PodWriter = Scope & { host: HostSettings; files: FileReader };

/** A join that the first release left unfinished has its pull pod under another name. */
function migrate(manifest: string | undefined): string | undefined {
  return manifest?.replace(/(?<="name": ")etcd(?=-pull-[0-9a-f]{8}")/, 'image');
}

export function renderedManifest(files: FileReader, key: string): string | undefined {
  return migrate(files.text(join(hostPaths.staticPods, key)));
}

/** What the settings hold, enabled or not. */
export function storedManifest(settings: KubernetesSettings, key: string): string | undefined {
  const encoded = settings['static-pods']?.[key]?.manifest;
  return encoded ? migrate(Buffer.from(encoded, 'base64').toString()) : undefined;
}

export function notRendered(files: FileReader, manifests: Manifests): Manifests {
  const missing = Object.entries(manifests).filter(([key, text]) => renderedManifest(files, key) !== text);
  return Object.fromEntries(missing);
}

export function handOver(writer: PodWriter, manifests: Manifests): Promise<void> {
  const pods = Object.entries(manifests).map(([key, text]) => {
    return [key, { manifest: Buffer.from(text).toString('base64'), enabled: true }] as const;
  });
  const isRendered = (): boolean => Object.keys(notRendered(writer.files, manifests)).length === 0;
  return writer.host.write({ 'static-pods': Object.fromEntries(pods) }, isRendered, writer);
}

export function disablePods(writer: PodWriter, keys: string[]): Promise<void> {
  const pods = Object.fromEntries(keys.map((key) => [key, { enabled: false }]));
  const isRendered = (): boolean => keys.every((key) => !renderedManifest(writer.files, key));
  return writer.host.write({ 'static-pods': pods }, isRendered, writer);
}

/** These programs are known to print their version and exit. */
const versioned = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

/** A pod that only makes the kubelet pull the images of the pod under `key`. Its name tells which those are. */
export function pullPod(key: string, images: string[]): string {
  // `status` loads this file, and loading node:crypto takes it 2 ms.
  const { createHash } = process.getBuiltinModule('node:crypto');
  const digest = createHash('sha256')
    .update([key, ...images].join())
    .digest('hex');
  // Any other image gets a command that does not exist, so that nothing of it runs.
  const command = versioned.includes(key) && images.length === 1 ? [key, '--version'] : ['/only-pulled'];
  const spec = {
    hostNetwork: true,
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 1,
    containers: images.map((image, index) => ({
      name: `pull-${index}`,
      image,
      imagePullPolicy: 'IfNotPresent',
      command,
    })),
  };
  const metadata = { name: `image-pull-${digest.slice(0, 8)}`, namespace: 'kube-system' };
  return `${JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata, spec }, undefined, 2)}\n`;
}

export function isPullPod(text: string | undefined): boolean {
  return /"name": "image-pull-[0-9a-f]{8}"/.test(text ?? '');
}

/** Whether there is a manifest, and it is not one of our pull pods. */
export function isRealManifest(text: string | undefined): boolean {
  return text !== undefined && !isPullPod(text);
}
