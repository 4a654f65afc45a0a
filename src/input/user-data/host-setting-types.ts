import { isIP } from 'node:net';
import type { Field } from './field.ts';
import { holdsCertificate } from './key-pairs.ts';

type Check = (field: Field) => unknown;

const text: Check = (field) => field.text();
const boolean: Check = (field) => field.boolean();
const integer: Check = (field) => typeof field.value === 'bigint' || field.mustBe('a whole number');
const token: Check = (field) => field.token();

const listOf = (check: Check) => (field: Field) => field.items().map(check);
const oneOrListOf = (check: Check) => (field: Field) => (Array.isArray(field.value) ? listOf(check) : check)(field);
const mapOf = (check: Check) => (field: Field) => field.entries().map(([, value]) => check(value));

/** Keys that are not listed pass: Bottlerocket gains settings with every release. */
function table(checks: Record<string, Check>): Check {
  return (field) => field.entries().map(([key, value]) => Object.hasOwn(checks, key) && checks[key]?.(value));
}

function textThat(accepts: (value: string) => boolean, wanted: string): Check {
  return (field) => {
    if (typeof field.value !== 'string') return field.mustBe('a string');
    return accepts(field.value) || field.invalid(`It is not ${wanted}.`, `Make it ${wanted}.`);
  };
}

const oneOf = (...choices: string[]) => textThat((value) => choices.includes(value), choices.join(' or '));
const address = textThat((value) => isIP(value) !== 0, 'an IP address');
const hostname = textThat((value) => /^[0-9a-z.-]{1,253}$/.test(value), 'a hostname in lower case');

/** As strict as Bottlerocket: standard alphabet, padded, on one line. */
export function strictBase64(field: Field): Buffer | undefined {
  const value = field.text();
  if (!value) return undefined;
  const bytes = Buffer.from(value, 'base64');
  if (bytes.toString('base64') === value) return bytes;
  const why = /\s/.test(value) ? 'Bottlerocket allows no line break or space in it' : 'it is damaged or cut short';
  return field.invalid(`It is not valid base64: ${why}.`, 'Encode it again with "base64 -w0".');
}

const certificate: Check = (field) => {
  const pem = field.value === '' ? '' : strictBase64(field)?.toString();
  if (pem === undefined || holdsCertificate(pem)) return;
  field.invalid('It holds no certificate.', 'Give the PEM certificate in base64, as "base64 -w0 ca.crt" prints it.');
};

function each(check: Check, names: string): Record<string, Check> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, check]));
}

const kubernetes = table({
  ...each(boolean, 'standalone-mode server-tls-bootstrap cpu-cfs-quota-enforced seccomp-default'),
  ...each(
    integer,
    `log-level max-pods pod-pids-limit container-log-max-files eviction-max-pod-grace-period
     event-qps event-burst kube-api-qps kube-api-burst registry-qps registry-burst`,
  ),
  ...each(
    text,
    `api-server cluster-name cluster-domain cloud-provider provider-id pod-infra-container-image
     container-log-max-size cpu-manager-policy cpu-manager-reconcile-period memory-manager-policy
     topology-manager-policy topology-manager-scope shutdown-grace-period shutdown-grace-period-for-critical-pods`,
  ),
  ...each(listOf(text), 'allowed-unsafe-sysctls cpu-manager-policy-options'),
  ...each(mapOf(text), 'node-labels eviction-hard eviction-soft eviction-soft-grace-period'),
  ...each(mapOf(text), 'kube-reserved system-reserved'),
  ...each(strictBase64, 'server-certificate server-key'),
  'authentication-mode': oneOf('tls', 'aws'),
  'bootstrap-token': token,
  'cluster-certificate': certificate,
  'cluster-dns-ip': oneOrListOf(address),
  'hostname-override': hostname,
  'node-ip': address,
  'node-taints': mapOf(oneOrListOf(text)),
  'static-pods': mapOf(table({ enabled: boolean, manifest: strictBase64 })),
});

const container = { source: text, 'user-data': strictBase64 };

/** Checks the types of what is under `settings`. One wrong value makes Bottlerocket drop them all. */
export const checkSettingTypes = table({
  kubernetes,
  motd: text,
  'host-containers': mapOf(table({ ...container, enabled: boolean, superpowered: boolean })),
  'bootstrap-containers': mapOf(table({ ...container, essential: boolean, mode: oneOf('off', 'once', 'always') })),
  network: table({ hostname, 'https-proxy': text, 'no-proxy': listOf(text) }),
  ntp: table({ 'time-servers': listOf(text) }),
  kernel: table({ sysctl: mapOf(text) }),
  boot: table({ 'reboot-to-reconcile': boolean, 'kernel-parameters': mapOf(listOf(text)) }),
  pki: mapOf(table({ data: certificate, trusted: boolean })),
  'container-registry': table({ credentials: listOf(table(each(text, 'registry username password auth'))) }),
});
