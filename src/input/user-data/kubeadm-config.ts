import { isMapping } from '../../system/mapping.ts';
import { decodeText, hasMoreThan, LimitError, shown } from '../text.ts';
import { parseYaml } from '../yaml.ts';
import { readDiscovery } from './discovery.ts';
import { defaultApiPort } from './endpoint.ts';
import type { FileSet, PlacedFile } from './files.ts';
import type { Findings } from './findings.ts';
import { readNodeOptions } from './kubeadm-options.ts';
import { Located } from './located.ts';
import { checkKubeadmRules } from './rules/kubeadm.ts';
import {
  anything,
  endpoint,
  isGiven,
  listOf,
  optionalText,
  optionalToken,
  refuse,
  requiredText,
  section,
} from './schemas.ts';
import type { InitConfig, JoinConfig } from './user-data.ts';

const initPath = '/tmp/kubeadm.yaml';
const joinPath = '/tmp/kubeadm-join-config.yaml';
const apiVersions = ['kubeadm.k8s.io/v1beta3', 'kubeadm.k8s.io/v1beta4'] as const;
const hostnameTemplate = /\{\{ {0,8}ds\.meta_data\.hostname {0,8}\}\}/g;
const unquotedHostnameTemplate = new RegExp(`(?<=[:-] {1,8})${hostnameTemplate.source}(?= *$| +#)`, 'gm');
const mostTemplates = 1000;

const header = section({ kind: requiredText });

const apiVersionSchema = requiredText.transform((text, context) => {
  const known = apiVersions.find((version) => version === text);
  const details = { id: 'kubeadm-config-unsupported', cure: `Use ${apiVersions.join(' or ')}.` } as const;
  return known ?? refuse(context, `The API version "${shown(text)}" is not supported.`, details);
});

const initTokens = section({ bootstrapTokens: listOf(section({ token: optionalToken })) });

const clusterFacts = section({
  kubernetesVersion: optionalText,
  networking: section({ serviceSubnet: optionalText }),
  etcd: section({ external: anything }),
});

export type Surroundings = { files: FileSet; hostname: string; findings: Findings; runcmd: Located };

type Loaded = Pick<InitConfig, 'path' | 'apiVersion' | 'documents'> & { byKind: Map<string, Located> };

export function readInitConfig(around: Surroundings): InitConfig | undefined {
  const loaded = load('ControlPlaneInit', initPath, ['InitConfiguration', 'ClusterConfiguration'], around);
  if (!loaded) return undefined;
  const { byKind, ...file } = loaded;
  // kubeadm fills in whichever of the two is left out.
  const absent = Located.inYaml({ value: undefined, lineOf: () => 1 }, initPath, around.findings);
  const init = byKind.get('InitConfiguration') ?? absent;
  const cluster = byKind.get('ClusterConfiguration') ?? absent;
  const options = readNodeOptions(init, 'init', around.files);
  const tokens = init.parse(initTokens)?.bootstrapTokens;
  const facts = cluster.parse(clusterFacts);
  // For kubeadm, an endpoint without a port has the bind port.
  const endpointSchema = endpoint(options?.bindPort ?? defaultApiPort);
  const endpointField = cluster.at('controlPlaneEndpoint');
  const controlPlaneEndpoint = endpointField.isGiven ? endpointField.parse(endpointSchema) : undefined;
  checkKubeadmRules(init, 'InitConfiguration');
  checkKubeadmRules(cluster, 'ClusterConfiguration');
  if (!options || !tokens || !facts) return undefined;
  return {
    ...file,
    ...options,
    endpoint: controlPlaneEndpoint,
    kubernetesVersion: facts.kubernetesVersion,
    serviceSubnet: facts.networking.serviceSubnet,
    externalEtcd: isGiven(facts.etcd.external),
    token: tokens[0]?.token,
  };
}

export function readJoinConfig(role: 'ControlPlaneJoin' | 'WorkerJoin', around: Surroundings): JoinConfig | undefined {
  const loaded = load(role, joinPath, ['JoinConfiguration'], around);
  const join = loaded?.byKind.get('JoinConfiguration');
  if (!loaded || !join) return undefined;
  const controlPlane = join.at('controlPlane');
  if (controlPlane.isGiven !== (role === 'ControlPlaneJoin')) {
    const has = controlPlane.isGiven ? 'has a' : 'has no';
    controlPlane.refuse(
      'kubeadm-config-wrong-kind',
      `The role is ${role}, but the config ${has} controlPlane section.`,
    );
  }
  const { byKind: _, ...file } = loaded;
  const options = readNodeOptions(join, 'join', around.files);
  const discovery = readDiscovery(join.at('discovery'), around.files, around.findings);
  checkKubeadmRules(join, 'JoinConfiguration');
  return options && discovery && { ...file, ...options, ...discovery };
}

function load(role: string, path: string, kinds: string[], around: Surroundings): Loaded | undefined {
  const { files, hostname, findings, runcmd } = around;
  const file = files.get(path);
  if (!file) {
    const other = [initPath, joinPath].find((candidate) => files.has(candidate));
    const seen = `${role} needs ${path}, but write_files ${other ? `has ${other} instead` : 'lacks it'}.`;
    return runcmd.refuse('kubeadm-config-missing', seen);
  }
  if (file.damaged) return undefined;
  const parsed = findings.attempt(path, () => parseYaml(fillInHostname(file, hostname), { dialect: 'kubernetes' }));
  if (!parsed) return undefined;
  const byKind = new Map<string, Located>();
  for (const document of parsed.map((each) => Located.inYaml(each, path, findings))) {
    const kind = document.parse(header)?.kind;
    if (kind && byKind.has(kind)) document.invalid(`There is a second ${shown(kind)}.`);
    else if (kind) byKind.set(kind, document);
  }
  const wanted = kinds.flatMap((kind) => byKind.get(kind) ?? []);
  if (wanted.length === 0) {
    const found = [...byKind.keys()].slice(0, 5).map(shown).join(' and ') || 'no kubeadm config';
    const seen = `${role} needs ${kinds.join(' and ')}, but ${path} holds ${found}.`;
    return findings.refuse('kubeadm-config-wrong-kind', file.place, seen);
  }
  const [apiVersion = apiVersions[1]] = wanted.map((document) => document.at('apiVersion').parse(apiVersionSchema));
  return { path, apiVersion, documents: parsed.map(({ value }) => value).filter(isMapping), byKind };
}

/** The file's content changes too, so that the node gets the text that was checked. */
function fillInHostname(file: PlacedFile, hostname: string): string {
  const template = decodeText(file.content);
  if (hasMoreThan(mostTemplates, hostnameTemplate, template)) {
    throw new LimitError(`It asks for the hostname more than ${mostTemplates} times.`);
  }
  // Unquoted, a hostname like 1234 or "no" would stop being a string.
  const staysString = /^[a-z][\w.-]*$/i.test(hostname) && !/^(?:y|n|yes|no|on|off|true|false|null)$/i.test(hostname);
  const text = template
    .replace(unquotedHostnameTemplate, () => (staysString ? hostname : JSON.stringify(hostname)))
    .replace(hostnameTemplate, () => hostname);
  file.content = Buffer.from(text);
  return text;
}
