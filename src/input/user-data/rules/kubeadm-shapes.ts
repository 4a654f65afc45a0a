import * as z from 'zod';
import { isMapping } from '../../../system/mapping.ts';
import { anything, type Details, refuse } from '../schemas.ts';
import { knownKeys, oneOf, type Shape } from './building-blocks.ts';
import * as values from './kubeadm-values.ts';

export type ConfigVersion = 'v1beta3' | 'v1beta4';

const { absolutePath, altName, certificateKey, duration, imageRepository, timestamp, unsetOrOneOf } = values;

const text = z.string();
const flag = z.boolean();
const header = { apiVersion: text, kind: text };
const image = { imageRepository, imageTag: text };

/** The schema of each kind of document, with kubeadm's types and its rules for single values. */
export const kubeadmShapes = {
  ClusterConfiguration: clusterConfiguration,
  InitConfiguration: initConfiguration,
  JoinConfiguration: joinConfiguration,
};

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
    external: struct({ endpoints: textList(), caFile: absolutePath, certFile: absolutePath, keyFile: absolutePath }),
  });
}

function clusterConfiguration(version: ConfigVersion): z.ZodType {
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
    controlPlaneEndpoint: values.hostAndPort,
    dns: struct({ ...image, ...(version === 'v1beta4' && { disabled: flag }) }),
    encryptionAlgorithm: onlyIn('v1beta4', version, algorithm),
    etcd: etcd(version),
    featureGates: z.record(text, flag.nullable()),
    imageRepository,
    kubernetesVersion: values.kubernetesVersion,
    networking: struct({ dnsDomain: values.dnsName, podSubnet: text, serviceSubnet: text }),
    // EKS Anywhere puts its HTTP proxy under this key in either version.
    proxy: version === 'v1beta4' ? struct({ disabled: flag }) : anything,
    scheduler: struct(component(version)),
  });
}

/** The reader checks the taints, the phases and the patches. A run replaces the name with the host's. */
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

function controlPlaneKeys(): Shape {
  return { certificateKey, localAPIEndpoint: struct({ advertiseAddress: text, bindPort: anything }) };
}

function initConfiguration(version: ConfigVersion): z.ZodType {
  const token = struct({
    description: text,
    expires: timestamp,
    groups: textList(values.tokenGroup),
    token: anything,
    ttl: duration,
    usages: textList(oneOf('signing', 'authentication')),
  });
  return struct({ ...nodeKeys(version), ...controlPlaneKeys(), bootstrapTokens: z.array(token.nullable()) });
}

function joinConfiguration(version: ConfigVersion): z.ZodType {
  const byToken = { apiServerEndpoint: text, caCertHashes: anything, token: anything, unsafeSkipCAVerification: flag };
  return struct({
    ...nodeKeys(version),
    caCertPath: values.certificatePath,
    controlPlane: struct(controlPlaneKeys()),
    discovery: struct({
      bootstrapToken: struct(byToken),
      file: struct({ kubeConfigPath: text }),
      timeout: onlyIn('v1beta3', version, duration),
      tlsBootstrapToken: anything,
    }),
  });
}
