import { isIP } from 'node:net';
import * as z from 'zod';
import { isMapping } from '../../../system/mapping.ts';
import type { Field } from '../field.ts';
import { base64 } from '../host-toml.ts';
import { holdsCertificate } from '../key-pairs.ts';
import { anything, optionalToken, refuse } from '../schemas.ts';
import { isDnsName, isHostname, isLabelValue, labelKey, labelValue, taintEffects, whyReserved } from './names.ts';
import { knownKeys, oneOf, type Shape, textLike, textThat } from './schemas.ts';

const longestNodeName = 63;
const quantityPattern = /^[+-]?[\d.]+(?:e\d*|[EPTGMK]i?|[numk])?$/;

const address = textThat((text) => isIP(text) !== 0, 'an IP address');
const identifier = textLike(/^[A-Za-z0-9-]{0,76}$/, 'a name of at most 76 letters, digits and "-"');
const quantity = textLike(quantityPattern, 'a quantity such as 100m or 1Gi');

const hostname = textThat(
  isHostname,
  'a hostname in lower case, with 1 to 63 letters, digits or "-" in each part, and no "-" at the start of one',
);

const duration = textLike(
  /^(?=.)(?:(?:\d+\.)?\d+h)?(?:(?:\d+\.)?\d+m)?(?:(?:\d+\.)?\d+s)?(?:(?:\d+\.)?\d+ms)?$/,
  'a duration such as 1m30s',
);

const threshold = textThat((text) => {
  const share = /^([\d.]+)%$/.exec(text)?.[1];
  return share ? Number(share) <= 100 : quantityPattern.test(text);
}, 'a percentage, or a quantity such as 200Mi');

const sysctlKey = textLike(/^(?![./])(?!.*\.\.)[\w./-]{1,128}$/, 'a name such as vm.max_map_count');

/** Bottlerocket takes a percentage as a number or as text. */
const percent = anything.refine(
  (value) => ['bigint', 'string'].includes(typeof value) && /^\d+$/.test(String(value)) && Number(value) <= 100,
  { error: 'It is not a whole number from 0 to 100.' },
);

/** The TOML parser gives integers as bigints, which tells 6 from 6.0. */
function integer(least = -(2n ** 31n), most = 2n ** 31n - 1n): z.ZodType {
  return z.bigint().refine((value) => value >= least && value <= most, `It is not from ${least} to ${most}.`);
}

const kubeletLabelKey = labelKey.superRefine((key, context) => {
  const seen = whyReserved(key);
  if (seen) refuse(context, seen, { id: 'node-label-reserved' });
});

const taint = textThat(
  (text) => {
    const [value = '', effect = '', ...rest] = text.split(':', 3);
    return rest.length === 0 && isLabelValue(value) && taintEffects.includes(effect);
  },
  `"VALUE:EFFECT" or ":EFFECT", with the effect ${taintEffects.join(' or ')}`,
);

const certificate = base64.refine((pem) => holdsCertificate(pem.toString()), {
  error: 'It holds no certificate.',
  params: { cure: 'Give the PEM certificate in base64, as "base64 -w0 ca.crt" prints it.' },
});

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

const kubernetes = table({
  'allowed-unsafe-sysctls': texts,
  'api-server': text,
  'authentication-mode': oneOf('tls', 'aws'),
  'bootstrap-token': optionalToken,
  'cloud-provider': text,
  'cluster-certificate': certificate,
  'cluster-dns-ip': oneOrList(address, 'an IP address'),
  'cluster-domain': text,
  'cluster-name': labelValue,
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
  'node-labels': z.record(kubeletLabelKey, labelValue),
  'node-taints': z.record(labelKey, oneOrList(taint, 'a string')),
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

const container = { source: text, 'user-data': base64 };
const credential = table({ registry: text, username: text, password: text, auth: text });
const settings = table({
  'host-containers': tablesByName({ ...container, enabled: flag, superpowered: flag }),
  'bootstrap-containers': tablesByName({ ...container, essential: flag, mode: oneOf('off', 'once', 'always') }),
  kubernetes,
  motd: text,
  network: table({ hostname, hosts: anything, 'https-proxy': text, 'no-proxy': texts }),
  ntp: table({ 'time-servers': texts, options: texts }),
  kernel: table({ sysctl: z.record(sysctlKey, text), lockdown: text, modules: anything }),
  boot: table({ 'reboot-to-reconcile': flag, 'kernel-parameters': z.record(text, texts) }),
  pki: tablesByName({ data: certificate, trusted: flag }),
  'container-registry': table({ credentials: z.array(credential), mirrors: anything }),
});

/** Applies Bottlerocket's and the kubelet's rules to the whole TOML. */
export function checkHostSettings(root: Field, becomesNode: boolean): void {
  root.parse(table({ settings }));
  const kubelet = root.at('settings', 'kubernetes');
  // A table of the wrong type was just reported, and what it lacks is not worth a second report.
  const areTables = [root.at('settings'), kubelet].every(({ value }) => value === undefined || isMapping(value));
  if (areTables) checkKubeletStarts(kubelet);
  const override = kubelet.at('hostname-override');
  if (becomesNode) checkNodeName(override.isGiven ? override : root.at('settings', 'network', 'hostname'));
}

function checkKubeletStarts(kubelet: Field): void {
  const standalone = kubelet.at('standalone-mode');
  if ((standalone.value ?? false) !== false || kubelet.at('api-server').isGiven) return;
  const seen = 'The kubelet is out of standalone mode and has no api-server, so it cannot start.';
  standalone.refuse('host-would-not-bootstrap', seen, 'Set standalone-mode = true. Bootstrapping switches it off.');
}

/** The kubelet also puts its Node's name in a label, whose value is shorter than a hostname may be. */
function checkNodeName(field: Field): void {
  const name = field.value;
  if (typeof name !== 'string' || (isDnsName(name) && name.length <= longestNodeName)) return;
  const seen = `It cannot name a Node, which takes at most ${longestNodeName} characters and no "-" at the end of a part.`;
  field.refuseOnce('node-name-invalid', seen);
}
