import { posix } from 'node:path';
import { decodeBase64, decodeText, shown } from '../text.ts';
import { parseYaml } from '../yaml.ts';
import { defaultApiPort } from './endpoint.ts';
import { type FileSet, realPath } from './files.ts';
import type { Findings } from './findings.ts';
import { holdsCertificate } from './key-pairs.ts';
import { Located } from './located.ts';
import { endpoint, listOf, optionalText, optionalToken, requiredText, section } from './schemas.ts';
import type { JoinConfig } from './user-data.ts';

type FileDiscovery = Pick<JoinConfig, 'endpoint' | 'token' | 'discoveryCa'>;

const fileSection = section({ kubeConfigPath: requiredText });

const namedEntries = listOf(section({ name: optionalText }));
const context = section({ cluster: optionalText, user: optionalText });
const kubeconfigIndex = section({
  'current-context': optionalText,
  contexts: listOf(section({ name: optionalText, context })),
  clusters: namedEntries,
  users: namedEntries,
});

const server = section({ server: endpoint(defaultApiPort) });
const authority = section({ 'certificate-authority-data': optionalText, 'certificate-authority': optionalText });

/** Reads `discovery.file`, and the kubeconfig in write_files that it names. */
export function readFileDiscovery(discovery: Located, files: FileSet, findings: Findings): FileDiscovery | undefined {
  const path = discovery.at('file').parse(fileSection)?.kubeConfigPath;
  if (!path) return undefined;
  const pathField = discovery.at('file', 'kubeConfigPath');
  const file = files.get(realPath(path));
  if (!file) {
    const what = path.includes('://') ? 'is a URL' : `names ${shown(path)}, which is not among write_files`;
    return unsupported(pathField, `discovery.file ${what}.`, 'Put the kubeconfig in write_files and give its path');
  }
  if (file.damaged) return undefined;

  const name = shown(file.path);
  const documents = findings.attempt(name, () => parseYaml(decodeText(file.content), { dialect: 'kubernetes' }));
  if (!documents) return undefined;
  if (!documents[0]) return pathField.invalid(`The kubeconfig ${name} is empty.`);
  const current = currentEntries(Located.inYaml(documents[0], name, findings));
  if (!current) return undefined;

  const endpoint = current.cluster.parse(server)?.server;
  const discoveryCa = readCa(current.cluster, posix.dirname(file.path), files);
  const tlsToken = discovery.at('tlsBootstrapToken');
  const tokenField = tlsToken.isGiven ? tlsToken : current.user?.at('token');
  if (!tokenField?.isGiven) {
    const seen = 'discovery.file comes with no bootstrap token, the only credential that the kubelet can be given.';
    return unsupported(pathField, seen, 'Set discovery.tlsBootstrapToken');
  }
  const token = tokenField.parse(optionalToken);
  return endpoint && discoveryCa && token ? { endpoint, token, discoveryCa } : undefined;
}

/** kubeadm takes the unnamed cluster of a cluster-info file, or else the cluster of the current context. */
function currentEntries(kubeconfig: Located): { cluster: Located; user?: Located } | undefined {
  const index = kubeconfig.parse(kubeconfigIndex);
  if (!index) return undefined;
  const find = (kind: 'cluster' | 'user', name: string | undefined) => {
    const position = index[`${kind}s`].findIndex((entry) => entry.name === name);
    return position < 0 ? undefined : kubeconfig.at(`${kind}s`, position, kind);
  };
  const current = index.contexts.find(({ name }) => name === index['current-context'])?.context;
  const cluster = find('cluster', undefined) ?? find('cluster', current?.cluster);
  if (!cluster) return kubeconfig.invalid('The kubeconfig of discovery.file has no cluster for its current context.');
  return { cluster, user: current && find('user', current.user) };
}

function readCa(cluster: Located, directory: string, files: FileSet): string | undefined {
  const given = cluster.parse(authority);
  if (!given) return undefined;
  const { 'certificate-authority-data': embedded, 'certificate-authority': path } = given;
  const fromFile = path ? files.get(realPath(posix.resolve(directory, path)))?.content : undefined;
  const pem = (embedded ? decodeBase64(embedded) : fromFile)?.toString();
  if (pem && holdsCertificate(pem)) return pem;
  const seen = 'The kubeconfig of discovery.file has no CA certificate, embedded or among write_files.';
  return unsupported(cluster, seen, 'Set certificate-authority-data');
}

function unsupported(field: Located, seen: string, cure: string): undefined {
  return field.refuse('kubeadm-config-unsupported', seen, `${cure}, or use discovery.bootstrapToken.`);
}
