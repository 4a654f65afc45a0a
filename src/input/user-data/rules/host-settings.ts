import * as z from 'zod';
import { anything, optionalToken } from '../schemas.ts';
import { knownKeys, oneOf, type Shape } from './building-blocks.ts';
import * as values from './host-values.ts';

const { address, base64, certificate, duration, hostname, identifier, integer, percent, quantity, threshold } = values;

const text = z.string();
const texts = z.array(text);
const flag = z.boolean();

function table(shape: Shape): z.ZodType {
  return knownKeys(shape, 'host-setting-misspelt');
}

function tablesByName(shape: Shape): z.ZodType {
  return z.record(identifier, table(shape));
}

function oneOrList(item: z.ZodType, wanted: string): z.ZodType {
  return z.union([item, z.array(item)], `It is not ${wanted}, or a list of them.`);
}

function kubernetes(): z.ZodType {
  return table({
    'allowed-unsafe-sysctls': texts,
    'api-server': text,
    'authentication-mode': oneOf('tls', 'aws'),
    'bootstrap-token': optionalToken,
    'cloud-provider': text,
    'cluster-certificate': certificate,
    'cluster-dns-ip': oneOrList(address, 'an IP address'),
    'cluster-domain': text,
    'cluster-name': values.labelValue,
    'container-log-max-files': integer(),
    'container-log-max-size': quantity,
    'cpu-cfs-quota-enforced': flag,
    'cpu-manager-policy': oneOf('static', 'none', 'Static', 'None'),
    'cpu-manager-policy-options': texts,
    'cpu-manager-reconcile-period': duration,
    'credential-providers': anything,
    'event-burst': integer(),
    'event-qps': integer(),
    'eviction-hard': z.record(text, threshold),
    'eviction-max-pod-grace-period': integer(0n),
    'eviction-soft': z.record(text, threshold),
    'eviction-soft-grace-period': z.record(text, duration),
    'hostname-override': hostname,
    'hostname-override-source': text,
    'image-gc-high-threshold-percent': percent,
    'image-gc-low-threshold-percent': percent,
    'kube-api-burst': integer(),
    'kube-api-qps': integer(),
    'kube-reserved': z.record(text, quantity),
    'log-level': integer(0n, 255n),
    'max-pods': integer(0n),
    'memory-manager-policy': oneOf('Static', 'None', 'static', 'none'),
    'memory-manager-reserved-memory': anything,
    'node-ip': address,
    'node-labels': z.record(values.kubeletLabelKey, values.labelValue),
    'node-taints': z.record(values.labelKey, oneOrList(values.taint, 'a string')),
    'pod-infra-container-image': text,
    'pod-pids-limit': z.bigint(),
    'provider-id': text,
    'registry-burst': integer(),
    'registry-qps': integer(),
    'reserved-cpus': text,
    'seccomp-default': flag,
    'server-certificate': base64,
    'server-key': base64,
    'server-tls-bootstrap': flag,
    'shutdown-grace-period': duration,
    'shutdown-grace-period-for-critical-pods': duration,
    'standalone-mode': flag,
    'static-pods': tablesByName({ enabled: flag, manifest: base64 }),
    'system-reserved': z.record(text, quantity),
    'topology-manager-policy': oneOf('none', 'restricted', 'best-effort', 'single-numa-node'),
    'topology-manager-scope': oneOf('container', 'pod'),
  });
}

/** The whole TOML. The schema is built on demand, because a node reads only the YAML. */
export function hostSettings(): z.ZodType {
  const container = { source: text, 'user-data': base64 };
  const credential = table({ registry: text, username: text, password: text, auth: text });
  const settings = table({
    'host-containers': tablesByName({ ...container, enabled: flag, superpowered: flag }),
    'bootstrap-containers': tablesByName({ ...container, essential: flag, mode: oneOf('off', 'once', 'always') }),
    kubernetes: kubernetes(),
    motd: text,
    network: table({ hostname, hosts: anything, 'https-proxy': text, 'no-proxy': texts }),
    ntp: table({ 'time-servers': texts, options: texts }),
    kernel: table({ sysctl: z.record(values.sysctlKey, text), lockdown: text, modules: anything }),
    boot: table({ 'reboot-to-reconcile': flag, 'kernel-parameters': z.record(text, texts) }),
    pki: tablesByName({ data: certificate, trusted: flag }),
    'container-registry': table({ credentials: z.array(credential), mirrors: anything }),
  });
  return table({ settings });
}
