import { join } from 'node:path';
import type { Scope } from '../system/command.ts';
import { readFile } from '../system/files.ts';
import type { HostSettings } from './host-settings.ts';
import { hostPaths } from './paths.ts';

/** Manifests by their key in the settings. */
export type Manifests = Record<string, string>;

export function renderedManifest(name: string): string | undefined {
  return readFile(join(hostPaths.staticPods, name));
}

/** What the settings hold, enabled or not. */
export async function storedManifest(host: HostSettings, name: string, scope: Scope): Promise<string | undefined> {
  const encoded = (await host.kubernetes(scope))['static-pods']?.[name]?.manifest;
  return encoded ? Buffer.from(encoded, 'base64').toString() : undefined;
}

export function notRendered(manifests: Manifests): Manifests {
  return Object.fromEntries(Object.entries(manifests).filter(([name, text]) => renderedManifest(name) !== text));
}

export function handOver(host: HostSettings, manifests: Manifests, scope: Scope): Promise<void> {
  const pods = Object.entries(manifests).map(([name, text]) => {
    return [name, { manifest: Buffer.from(text).toString('base64'), enabled: true }] as const;
  });
  const isRendered = () => Object.keys(notRendered(manifests)).length === 0;
  return host.write({ 'static-pods': Object.fromEntries(pods) }, isRendered, scope);
}

export function disablePod(host: HostSettings, name: string, scope: Scope): Promise<void> {
  return host.write({ 'static-pods': { [name]: { enabled: false } } }, () => !renderedManifest(name), scope);
}
