import { join } from 'node:path';
import type { Scope } from '../system/command.ts';
import type { FileReader } from '../system/files.ts';
import type { HostSettings } from './host-settings.ts';
import type { KubernetesSettings } from './kubernetes-settings.ts';
import { hostPaths } from './paths.ts';

/** Manifests by their key in the settings. */
export type Manifests = Record<string, string>;

type PodWriter = Scope & { host: HostSettings; files: FileReader };

export function renderedManifest(files: FileReader, key: string): string | undefined {
  return files.text(join(hostPaths.staticPods, key));
}

/** What the settings hold, enabled or not. */
export function storedManifest(settings: KubernetesSettings, key: string): string | undefined {
  const encoded = settings['static-pods']?.[key]?.manifest;
  return encoded ? Buffer.from(encoded, 'base64').toString() : undefined;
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
