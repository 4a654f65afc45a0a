import { isIP } from 'node:net';
import * as z from 'zod';
import { isMapping } from '../../../system/mapping.ts';
import { parseDuration } from '../../../system/units.ts';
import { anything, type Details, isPort, refuse } from '../schemas.ts';
import { isDnsName } from './names.ts';
import { knownKeys, oneOf, type Shape, textLike, textThat } from './schemas.ts';

export type ConfigVersion = 'v1beta3' | 'v1beta4';

const registryHost = /^(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(?::\d+)?$/i;
const repositoryPart = /^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*$/;
const exactVersion = /^v?(?:0|[1-9]\d*)\.(?:0|[1-9]\d*)\.(?:0|[1-9]\d*)(?:[-+][\w.+-]+)?$/;
const versionLabel = /^(?:latest|stable)(?:-[1-9](?:\.[1-9]\d?)?)?$/;

/** kubeadm gives an empty string its default, so the rule applies only to other text. */
function unsetOr(accepts: (text: string) => boolean, wanted: string): z.ZodType<string> {
  return textThat((text) => text === '' || accepts(text), wanted);
}

function unsetOrOneOf(...choices: string[]): z.ZodType<string> {
  return unsetOr((text) => choices.includes(text), choices.join(' or '));
}

const absolutePath = unsetOr((text) => text.startsWith('/'), 'an absolute path');
const certificatePath = unsetOr((text) => /^\/.*\.crt$/.test(text), 'an absolute path that ends in .crt');
const certificateKey = unsetOr((text) => /^[0-9a-f]{64}$/i.test(text), '64 hex digits');
const dnsName = unsetOr(isDnsName, 'a DNS name in lower case');
const timestamp = z.iso.datetime({ offset: true, error: 'It is not a time such as 2030-01-31T12:00:00Z.' });
const tokenGroup = textLike(/^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$/, 'system:bootstrappers:NAME');

const duration = textThat((text) => parseDuration(text.replace(/^-/, '')) !== undefined, 'a duration such as 4m');

const altName = textThat(
  (text) => isIP(text) !== 0 || isDnsName(text.replace(/^\*\./, '')),
  'an IP address, or a DNS name in lower case',
);

const kubernetesVersion = unsetOr((text) => {
  const version = text.replace(/^(?:release|ci)\//, '');
  return exactVersion.test(version) || versionLabel.test(version);
}, 'a whole version such as v1.34.3');

const imageRepository = unsetOr((text) => {
  const [first = '', ...rest] = text.split('/');
  const startsWell = registryHost.test(first) || repositoryPart.test(first);
  return startsWell && rest.every((part) => repositoryPart.test(part));
}, 'an image repository with no scheme, tag or final "/"');

const hostAndPort = unsetOr((text) => {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(text) ?? [];
  const host = bracketed ?? plain ?? text;
  const hasValidPort = port === undefined || isPort(Number(port));
  return hasValidPort && (isIP(host) !== 0 || isDnsName(host));
}, 'a lower-case host or host:port, with no scheme');

const text = z.string();
const flag = z.boolean();
const header = { apiVersion: text, kind: text };
const image = { imageRepository, imageTag: text };

function struct(shape: Shape): z.ZodType {
  return knownKeys(shape, 'user-data-ignored');
}

/** Go reads a null item as an empty string, which `item` then judges. */
function textList(item: z.ZodType = text): z.ZodType {
  return z.array(z.preprocess((value) => value ?? '', item));
}

/** kubeadm ignores a key of the other API version, so such a key is only a warning. */
function onlyIn(home: ConfigVersion, version: ConfigVersion, schema: z.ZodType): z.ZodType {
  if (version === home) return schema;
  const details: Details = { id: 'user-data-ignored', cure: `Remove it, or use ${home}.`, isWarning: true };
  return anything.superRefine((_, context) => {
    refuse(context, `This key exists only in ${home}, so kubeadm ignores it.`, details);
  });
}

/** v1beta3 has flags as a mapping, and v1beta4 as a list. */
function extraArgs(version: ConfigVersion): z.ZodType {
  const [isOtherForm, seen, cure] =
    version === 'v1beta3'
      ? [Array.isArray, 'It is a list, but v1beta3 takes a mapping.', 'Write each flag as "NAME: VALUE".']
      : [isMapping, 'It is a mapping, but v1beta4 takes a list.', 'Write each flag as "- {name: NAME, value: VALUE}".'];
  const form = anything.refine((value) => !isOtherForm(value), { error: seen, params: { cure } });
  const name = z.string().min(1, 'A flag has no name.');
  const listed = z.looseObject({ name, value: text.nullish() });
  return form.pipe(version === 'v1beta3' ? z.record(name, text.nullable()) : z.array(listed));
}

function extraEnvs(version: ConfigVersion): z.ZodType {
  const variable = struct({ name: text, value: text, valueFrom: struct({}) });
  return onlyIn('v1beta4', version, z.array(variable.nullable()));
}

function component(version: ConfigVersion): Shape {
  const volume = struct({ name: text, hostPath: text, mountPath: text, readOnly: flag, pathType: text });
  return { extraArgs: extraArgs(version), extraEnvs: extraEnvs(version), extraVolumes: z.array(volume.nullable()) };
}

function etcd(version: ConfigVersion): z.ZodType {
  return struct({
    local: struct({
      ...image,
      dataDir: absolutePath,
      extraArgs: extraArgs(version),
      extraEnvs: extraEnvs(version),
      serverCertSANs: textList(altName),
      peerCertSANs: textList(altName),
    }),
    external: struct({
      endpoints: textList(),
      httpEndpoints: onlyIn('v1beta4', version, textList()),
      caFile: absolutePath,
      certFile: absolutePath,
      keyFile: absolutePath,
    }),
  });
}

export function clusterConfiguration(version: ConfigVersion): z.ZodType {
  const algorithm = unsetOrOneOf('RSA-2048', 'RSA-3072', 'RSA-4096', 'ECDSA-P256', 'ECDSA-P384');
  return struct({
    ...header,
    apiServer: struct({
      ...component(version),
      // kubeadm turns these names to lower case, but not those of etcd.
      certSANs: textList(text.toLowerCase().pipe(altName)),
      timeoutForControlPlane: onlyIn('v1beta3', version, duration),
    }),
    caCertificateValidityPeriod: onlyIn('v1beta4', version, duration),
    certificatesDir: absolutePath,
    certificateValidityPeriod: onlyIn('v1beta4', version, duration),
    clusterName: text,
    controllerManager: struct(component(version)),
    controlPlaneEndpoint: hostAndPort,
    dns: struct({ ...image, ...(version === 'v1beta4' && { disabled: flag }) }),
    encryptionAlgorithm: onlyIn('v1beta4', version, algorithm),
    etcd: etcd(version),
    featureGates: z.record(text, flag.nullable()),
    imageRepository,
    kubernetesVersion,
    networking: struct({ dnsDomain: dnsName, podSubnet: text, serviceSubnet: text }),
    // EKS Anywhere puts its HTTP proxy under this key in either version.
    proxy: version === 'v1beta4' ? struct({ disabled: flag }) : anything,
    scheduler: struct(component(version)),
  });
}

/** Keys that take `anything` are checked by the reader. They are listed here so that a misspelling is noticed. */
function nodeKeys(version: ConfigVersion): Shape {
  const timeouts = struct({
    controlPlaneComponentHealthCheck: duration,
    discovery: duration,
    etcdAPICall: duration,
    kubeletHealthCheck: duration,
    kubernetesAPICall: duration,
    tlsBootstrap: duration,
    upgradeManifests: duration,
  });
  return {
    ...header,
    dryRun: onlyIn('v1beta4', version, flag),
    nodeRegistration: struct({
      criSocket: text,
      ignorePreflightErrors: textList(),
      imagePullPolicy: unsetOrOneOf('Always', 'IfNotPresent', 'Never'),
      imagePullSerial: onlyIn('v1beta4', version, flag),
      kubeletExtraArgs: extraArgs(version),
      name: text,
      taints: anything,
    }),
    patches: struct({ directory: text }),
    skipPhases: anything,
    timeouts: onlyIn('v1beta4', version, timeouts),
  };
}

const controlPlaneKeys = { certificateKey, localAPIEndpoint: struct({ advertiseAddress: text, bindPort: anything }) };

export function initConfiguration(version: ConfigVersion): z.ZodType {
  const token = struct({
    description: text,
    expires: timestamp,
    groups: textList(tokenGroup),
    token: anything,
    ttl: duration,
    usages: textList(oneOf('signing', 'authentication')),
  });
  return struct({ ...nodeKeys(version), ...controlPlaneKeys, bootstrapTokens: z.array(token.nullable()) });
}

export function joinConfiguration(version: ConfigVersion): z.ZodType {
  const byToken = { apiServerEndpoint: text, caCertHashes: anything, token: anything, unsafeSkipCAVerification: flag };
  return struct({
    ...nodeKeys(version),
    caCertPath: certificatePath,
    controlPlane: struct(controlPlaneKeys),
    discovery: struct({
      bootstrapToken: struct(byToken),
      file: struct({ kubeConfigPath: text }),
      timeout: onlyIn('v1beta3', version, duration),
      tlsBootstrapToken: anything,
    }),
  });
}
