import { join, relative } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod';
import { unlessThrows } from '../system/errors.ts';
import { memoize } from '../system/memoize.ts';
import { httpsUrl } from '../system/network/addresses.ts';

const probeSchema = z.object({
  httpGet: z
    .object({
      host: z.string().optional(),
      path: z.string().default('/'),
      port: z.union([z.number(), z.string()]),
      scheme: z.string().default('HTTP'),
    })
    .optional(),
});

const mountSchema = z.object({ name: z.string(), mountPath: z.string(), subPath: z.string().default('') });
const volumeSchema = z.object({ name: z.string(), hostPath: z.object({ path: z.string() }).optional() });

const containerSchema = z.object({
  name: z.string().optional(),
  image: z.string(),
  command: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string().optional() })).nullish(),
  ports: z.array(z.object({ name: z.string().optional(), containerPort: z.number() })).nullish(),
  volumeMounts: z.array(mountSchema).catch([]),
  readinessProbe: probeSchema.optional(),
  livenessProbe: probeSchema.optional(),
});

const podSchema = z.object({
  metadata: z.object({ name: z.string(), annotations: z.record(z.string(), z.unknown()).nullish() }),
  spec: z.object({
    hostNetwork: z.boolean().optional(),
    initContainers: z.array(z.object({ image: z.string() })).nullish(),
    containers: z.tuple([containerSchema], containerSchema),
    volumes: z.array(volumeSchema).catch([]),
  }),
});

export type Pod = z.infer<typeof podSchema>;

export const parsePod = memoize((text: string | undefined): Pod | undefined => {
  return podSchema.safeParse(unlessThrows(() => parse(text ?? ''))).data;
});

export function imagesOf({ spec }: Pod): string[] {
  return [...new Set([...(spec.initContainers ?? []), ...spec.containers].map(({ image }) => image))];
}

/** Every value of a flag that may be repeated. */
export function flagsOf(pod: Pod | undefined, name: string): string[] {
  const prefix = `--${name}=`;
  const given = pod?.spec.containers[0].command?.filter((argument) => argument.startsWith(prefix)) ?? [];
  return given.map((argument) => argument.slice(prefix.length));
}

export function flagOf(pod: Pod | undefined, name: string): string | undefined {
  return flagsOf(pod, name).at(-1);
}

/** Where the host has a file that the pod's first container sees at `path`. */
export function hostPathOf({ spec }: Pod, path: string): string | undefined {
  const [innermost] = spec.containers[0].volumeMounts
    .filter(({ mountPath }) => !relative(mountPath, path).startsWith('..'))
    .sort((a, b) => b.mountPath.length - a.mountPath.length);
  const source = spec.volumes.find(({ name }) => name === innermost?.name)?.hostPath;
  return innermost && source && join(source.path, innermost.subPath, relative(innermost.mountPath, path));
}

export type ProbeKind = 'ready' | 'live';

/** Each container's own HTTP probe, where it has one that can be reached from the host. */
export function probeUrls(pod: Pod | undefined, kind: ProbeKind = 'ready'): string[] {
  if (!pod?.spec.hostNetwork) return [];
  return pod.spec.containers.flatMap(({ readinessProbe, livenessProbe, ports }) => {
    const probe = (kind === 'ready' && readinessProbe?.httpGet) || livenessProbe?.httpGet;
    if (!probe) return [];
    const port = ports?.find(({ name }) => name === probe.port)?.containerPort ?? probe.port;
    const origin = httpsUrl(probe.host ?? 'localhost', port).replace('https', probe.scheme.toLowerCase());
    return [`${origin}/${probe.path.replace(/^\//, '')}`];
  });
}
