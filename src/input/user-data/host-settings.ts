import { isIP } from 'node:net';
import * as z from 'zod';
import { holdsCertificate } from './key-pairs.ts';
import { optionalToken, refuse, section } from './schemas.ts';

const text = z.string();
const texts = z.array(text);
const flag = z.boolean();
/** The TOML parser gives integers as bigints, which tells 6 from 6.0. */
const integer = z.bigint();
const textByName = z.record(text, text);

/** Every key is optional. Keys that are not listed pass, because Bottlerocket gains settings with each release. */
function table(shape: Record<string, z.ZodType>): z.ZodType {
  return section(z.object(shape).partial().shape);
}

function oneOrList(item: z.ZodType, wanted: string): z.ZodType {
  return z.union([item, z.array(item)], `It is not ${wanted}, or a list of them.`);
}

function textThat(accepts: (value: string) => boolean, wanted: string): z.ZodType {
  return text.refine(accepts, { error: `It is not ${wanted}.`, params: { cure: `Make it ${wanted}.` } });
}

const oneOf = (...choices: string[]) => textThat((value) => choices.includes(value), choices.join(' or '));
const address = textThat((value) => isIP(value) !== 0, 'an IP address');
const hostname = textThat((value) => /^[0-9a-z.-]{1,253}$/.test(value), 'a hostname in lower case');

/** Bottlerocket takes only the standard alphabet, padded, on one line. */
export const base64 = text.transform((value, context) => {
  const bytes = Buffer.from(value, 'base64');
  if (bytes.toString('base64') === value) return bytes;
  const why = /\s/.test(value) ? 'Bottlerocket allows no line break or space in it' : 'it is damaged or cut short';
  return refuse(context, `It is not valid base64: ${why}.`, { cure: 'Encode it again with "base64 -w0".' });
});

const certificate = base64.refine((pem) => holdsCertificate(pem.toString()), {
  error: 'It holds no certificate.',
  params: { cure: 'Give the PEM certificate in base64, as "base64 -w0 ca.crt" prints it.' },
});

const kubernetes = {
  'allowed-unsafe-sysctls': texts,
  'api-server': text,
  'authentication-mode': oneOf('tls', 'aws'),
  'bootstrap-token': optionalToken,
  'cloud-provider': text,
  'cluster-certificate': certificate,
  'cluster-dns-ip': oneOrList(address, 'an IP address'),
  'cluster-domain': text,
  'cluster-name': text,
  'container-log-max-files': integer,
  'container-log-max-size': text,
  'cpu-cfs-quota-enforced': flag,
  'cpu-manager-policy': text,
  'cpu-manager-policy-options': texts,
  'cpu-manager-reconcile-period': text,
  'event-burst': integer,
  'event-qps': integer,
  'eviction-hard': textByName,
  'eviction-max-pod-grace-period': integer,
  'eviction-soft': textByName,
  'eviction-soft-grace-period': textByName,
  'hostname-override': hostname,
  'kube-api-burst': integer,
  'kube-api-qps': integer,
  'kube-reserved': textByName,
  'log-level': integer,
  'max-pods': integer,
  'memory-manager-policy': text,
  'node-ip': address,
  'node-labels': textByName,
  'node-taints': z.record(text, oneOrList(text, 'a string')),
  'pod-infra-container-image': text,
  'pod-pids-limit': integer,
  'provider-id': text,
  'registry-burst': integer,
  'registry-qps': integer,
  'seccomp-default': flag,
  'server-certificate': base64,
  'server-key': base64,
  'server-tls-bootstrap': flag,
  'shutdown-grace-period': text,
  'shutdown-grace-period-for-critical-pods': text,
  'standalone-mode': flag,
  'static-pods': z.record(text, table({ enabled: flag, manifest: base64 })),
  'system-reserved': textByName,
  'topology-manager-policy': text,
  'topology-manager-scope': text,
};

const container = { source: text, 'user-data': base64 };
const credential = table({ registry: text, username: text, password: text, auth: text });

/** What is under `settings` in the TOML. One wrong value makes Bottlerocket refuse them all. */
export const hostSettings = table({
  'host-containers': z.record(text, table({ ...container, enabled: flag, superpowered: flag })),
  'bootstrap-containers': z.record(
    text,
    table({ ...container, essential: flag, mode: oneOf('off', 'once', 'always') }),
  ),
  kubernetes: table(kubernetes),
  motd: text,
  network: table({ hostname, 'https-proxy': text, 'no-proxy': texts }),
  ntp: table({ 'time-servers': texts }),
  kernel: table({ sysctl: textByName }),
  boot: table({ 'reboot-to-reconcile': flag, 'kernel-parameters': z.record(text, texts) }),
  pki: z.record(text, table({ data: certificate, trusted: flag })),
  'container-registry': table({ credentials: z.array(credential) }),
});
