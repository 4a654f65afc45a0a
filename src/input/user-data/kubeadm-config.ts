import { isMapping } from '../../system/mapping.ts';
import { decodeText, hasMoreThan, LimitError, shown } from '../text.ts';
import { readDiscovery } from './discovery.ts';
import { Field } from './field.ts';
import type { FileEntry, FileSet } from './files.ts';
import { readNodeOptions } from './kubeadm-options.ts';
import { endpoint, listOf, optionalText, optionalToken, requiredText, section } from './schemas.ts';
import { defaultApiPort, type InitConfig, type JoinConfig } from './user-data.ts';

const initPath = '/tmp/kubeadm.yaml';
const joinPath = '/tmp/kubeadm-join-config.yaml';
const apiVersions = ['kubeadm.k8s.io/v1beta3', 'kubeadm.k8s.io/v1beta4'] as const;
const hostnameTemplate = /\{\{ {0,8}ds\.meta_data\.hostname {0,8}\}\}/g;
const unquotedHostnameTemplate = new RegExp(`(?<=[:-] {1,8})${hostnameTemplate.source}(?= *$| +#)`, 'gm');
const mostTemplates = 1000;

const header = section({ kind: requiredText });

const initTokens = section({ bootstrapTokens: listOf(section({ token: optionalToken })) });

const clusterFacts = section({
  kubernetesVersion: optionalText,
  networking: section({ serviceSubnet: optionalText }),
  etcd: section({}),
});

type Context = { files: FileSet; hostname: string; runcmd: Field };

export function readInitConfig(context: Context): InitConfig | undefined {
  const file = load('ControlPlaneInit', initPath, ['InitConfiguration', 'ClusterConfiguration'], context);
  if (!file) return undefined;
  const { report } = context.runcmd;
  // kubeadm fills in whichever of the two is left out.
  const absent = new Field(undefined, { report, generalId: 'user-data-invalid' });
  const init = report.documents.get('InitConfiguration') ?? absent;
  const cluster = report.documents.get('ClusterConfiguration') ?? absent;
  const options = readNodeOptions(init, 'init', context.files);
  const tokens = init.parse(initTokens)?.bootstrapTokens;
  const facts = cluster.parse(clusterFacts);
  // For kubeadm, an endpoint without a port has the bind port.
  const endpointSchema = endpoint(options?.bindPort ?? defaultApiPort);
  const endpointField = cluster.at('controlPlaneEndpoint');
  const controlPlaneEndpoint = endpointField.isGiven ? endpointField.parse(endpointSchema) : undefined;
  if (!options || !tokens || !facts) return undefined;
  return {
    ...file,
    ...options,
    endpoint: controlPlaneEndpoint,
    kubernetesVersion: facts.kubernetesVersion,
    serviceSubnet: facts.networking.serviceSubnet,
    externalEtcd: cluster.at('etcd', 'external').isGiven,
    token: tokens[0]?.token,
  };
}

export function readJoinConfig(role: 'ControlPlaneJoin' | 'WorkerJoin', context: Context): JoinConfig | undefined {
  const file = load(role, joinPath, ['JoinConfiguration'], context);
  const join = context.runcmd.report.documents.get('JoinConfiguration');
  if (!file || !join) return undefined;
  const controlPlane = join.at('controlPlane');
  if (controlPlane.isGiven !== (role === 'ControlPlaneJoin')) {
    const seen = `The role is ${role}, but the config has ${controlPlane.isGiven ? 'a' : 'no'} controlPlane section.`;
    controlPlane.refuse('kubeadm-config-wrong-kind', seen);
  }
  const options = readNodeOptions(join, 'join', context.files);
  const discovery = readDiscovery(join.at('discovery'), context.files);
  return options && discovery && { ...file, ...options, ...discovery };
}

type ConfigFile = Pick<InitConfig, 'apiVersion' | 'documents'>;

/** Parses the role's config file, and adds its documents of the given kinds to the report. */
function load(role: string, path: string, kinds: string[], context: Context): ConfigFile | undefined {
  const { files, hostname, runcmd } = context;
  const file = files.get(path);
  if (!file) {
    const other = [initPath, joinPath].find((candidate) => files.has(candidate));
    const seen = `${role} needs ${path}, but write_files ${other ? `has ${other} instead` : 'lacks it'}.`;
    return runcmd.refuse('kubeadm-config-missing', seen);
  }
  if (file.damaged) return undefined;
  const documents = runcmd.report.readYaml(path, 'kubernetes', () => fillInHostname(file, hostname));
  if (!documents) return undefined;
  const byKind = new Map<string, Field>();
  for (const document of documents) {
    const kind = document.parse(header)?.kind;
    if (kind && byKind.has(kind)) document.invalid(`There is a second ${shown(kind)}.`);
    else if (kind) byKind.set(kind, document);
  }
  const wanted = [...byKind].filter(([kind]) => kinds.includes(kind));
  if (wanted.length === 0) {
    const found = [...byKind.keys()].slice(0, 5).map(shown).join(' and ') || 'no kubeadm config';
    const seen = `${role} needs ${kinds.join(' and ')}, but ${path} holds ${found}.`;
    return file.entry.refuse('kubeadm-config-wrong-kind', seen);
  }
  for (const [kind, document] of wanted) runcmd.report.documents.set(kind, document);
  const versions = kinds.flatMap((kind) => readApiVersion(byKind.get(kind)?.at('apiVersion')) ?? []);
  const apiVersion = versions[0] ?? apiVersions[1];
  return { apiVersion, documents: documents.map(({ value }) => value).filter(isMapping) };
}

function readApiVersion(field: Field | undefined): InitConfig['apiVersion'] | undefined {
  const text = field?.parse(requiredText);
  const known = apiVersions.find((version) => version === text);
  if (known || !text) return known;
  const cure = `Use ${apiVersions.join(' or ')}.`;
  return field?.refuse('kubeadm-config-unsupported', `The API version "${shown(text)}" is not supported.`, cure);
}

/** Also changes the file's content, so that the node gets the text that was checked. */
function fillInHostname(file: FileEntry, hostname: string): string {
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
