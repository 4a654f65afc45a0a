import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';

export const kubernetesSchema = z.object({
  'api-server': z.string().optional(),
  'cluster-certificate': z.string().optional(),
  'cluster-dns-ip': z.union([z.string(), z.array(z.string())]).optional(),
  'bootstrap-token': z.string().optional(),
  'authentication-mode': z.string().optional(),
  'standalone-mode': z.boolean().optional(),
  'server-certificate': z.string().optional(),
  'server-key': z.string().optional(),
  'hostname-override': z.string().optional(),
  'node-labels': z.record(z.string(), z.string()).optional(),
  'node-taints': z.record(z.string(), z.unknown()).optional(),
  'static-pods': z
    .record(z.string(), z.object({ manifest: z.string().optional(), enabled: z.boolean().optional() }))
    .optional(),
});

export type KubernetesSettings = z.infer<typeof kubernetesSchema>;

export function withChanges(before: KubernetesSettings, changes: KubernetesSettings): KubernetesSettings {
  const merged = { ...before, ...changes };
  if (!changes['static-pods']) return merged;
  const pods = { ...before['static-pods'] };
  for (const [name, pod] of Object.entries(changes['static-pods'])) pods[name] = { ...pods[name], ...pod };
  return { ...merged, 'static-pods': pods };
}

export function holdsChanges(stored: KubernetesSettings, changes: KubernetesSettings): boolean {
  return isDeepStrictEqual(withChanges(stored, changes), stored);
}

/** The keys of the static pods that the changes touch, or else the names of the kubelet's settings. */
export function changedKeys(changes: KubernetesSettings): string[] {
  return Object.keys(changes['static-pods'] ?? changes);
}
