import { parse } from 'yaml';
import * as z from 'zod';
import { httpsUrl } from '../system/addresses.ts';
import { unlessThrows } from '../system/errors.ts';
import { memoize } from '../system/memoize.ts';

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

const containerSchema = z.object({
  name: z.string().optional(),
  image: z.string(),
  command: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string().optional() })).nullish(),
  ports: z.array(z.object({ name: z.string().optional(), containerPort: z.number() })).nullish(),
  readinessProbe: probeSchema.optional(),
  livenessProbe: probeSchema.optional(),
});

const podSchema = z.object({
  metadata: z.object({ name: z.string(), annotations: z.record(z.string(), z.unknown()).nullish() }),
  spec: z.object({
    hostNetwork: z.boolean().optional(),
    initContainers: z.array(z.object({ image: z.string() })).nullish(),
    containers: z.tuple([containerSchema], containerSchema),
  }),
});

export type Pod = z.infer<typeof podSchema>;

const readPod = memoize((text: string) => podSchema.safeParse(unlessThrows(() => parse(text))).data);

export function parsePod(text: string | undefined): Pod | undefined {
  return text ? readPod(text) : undefined;
}

export function imagesOf({ spec }: Pod): string[] {
  return [...new Set([...(spec.initContainers ?? []), ...spec.containers].map(({ image }) => image))];
}

export function flagOf(pod: Pod | undefined, name: string): string | undefined {
  const prefix = `--${name}=`;
  return pod?.spec.containers[0].command?.findLast((argument) => argument.startsWith(prefix))?.slice(prefix.length);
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
