import { posix } from 'node:path';
import { isMapping } from '../../system/mapping.ts';
import { decodeBase64, decodeText, shown } from '../text.ts';
import { parseYaml } from '../yaml.ts';
import { defaultApiPort, normaliseEndpoint } from './endpoint.ts';
import { Field } from './field.ts';
import { type FileSet, realPath } from './files.ts';
import type { Findings } from './findings.ts';
import { holdsCertificate } from './key-pairs.ts';
import type { JoinConfig } from './user-data.ts';

type Discovery = Pick<JoinConfig, 'endpoint' | 'token' | 'discovery' | 'discoveryCa'>;

export function readDiscovery(field: Field, files: FileSet, findings: Findings): Discovery | undefined {
  const byToken = field.at('bootstrapToken');
  const byFile = field.at('file');
  const tlsToken = field.at('tlsBootstrapToken');
  tlsToken.token();
  if (byToken.isGiven === byFile.isGiven) return field.invalid('It needs exactly one of bootstrapToken and file.');
  if (byToken.isGiven) return readTokenDiscovery(byToken, tlsToken);
  return readFileDiscovery(byFile.at('kubeConfigPath'), tlsToken, files, findings);
}

export function readEndpoint(field: Field, defaultPort: number): string | undefined {
  const text = field.requiredText();
  // Not quoted: a URL may hold a password.
  return text && (normaliseEndpoint(text, defaultPort) ?? field.invalid('It is not a host or host:port.'));
}

function readTokenDiscovery(field: Field, tlsToken: Field): Discovery | undefined {
  const endpoint = readEndpoint(field.at('apiServerEndpoint'), defaultApiPort);
  // kubeadm insists on host:port here.
  if (endpoint && isMapping(field.value)) field.value.apiServerEndpoint = endpoint;
  if (!field.at('token').isGiven) field.at('token').refuse('token-malformed', 'It is missing or empty.');
  const token = field.at('token').token();
  const hashes = field.at('caCertHashes');
  const caCertHashes = hashes.items().map((item) => {
    const hash = item.requiredText() ?? '';
    if (hash && !/^sha256:[0-9a-f]{64}$/i.test(hash)) item.invalid('It is not "sha256:" and 64 hex digits.');
    return hash.toLowerCase();
  });
  if (!field.at('unsafeSkipCAVerification').boolean() && caCertHashes.length === 0) {
    hashes.invalid('It is empty and unsafeSkipCAVerification is not set, which kubeadm refuses.');
  }
  if (!endpoint || !token) return undefined;
  return { endpoint, token: tlsToken.token() ?? token, discovery: { token, caCertHashes } };
}

function readFileDiscovery(field: Field, tlsToken: Field, files: FileSet, findings: Findings): Discovery | undefined {
  const path = field.requiredText();
  if (!path) return undefined;
  const file = files.get(realPath(path));
  if (!file) {
    const what = path.includes('://') ? 'is a URL' : `names ${shown(path)}, which is not among write_files`;
    return unsupported(field, `discovery.file ${what}.`, 'Put the kubeconfig in write_files and give its path');
  }
  if (file.damaged) return undefined;
  const name = shown(file.path);
  const documents = findings.attempt(name, () => parseYaml(decodeText(file.content), 'kubernetes'));
  if (!documents) return undefined;
  if (!documents[0]) return field.invalid(`The kubeconfig ${name} is empty.`);
  const kubeconfig = Field.ofYaml(documents[0], name, findings);
  const { cluster, user } = currentEntries(kubeconfig);
  if (!cluster) return kubeconfig.invalid('The kubeconfig of discovery.file has no cluster for its current context.');
  const endpoint = readEndpoint(cluster.at('server'), defaultApiPort);
  const discoveryCa = readCa(cluster, posix.dirname(file.path), files);
  const tokenField = tlsToken.isGiven ? tlsToken : user?.at('token');
  if (!tokenField?.isGiven) {
    const seen = 'discovery.file comes with no bootstrap token, the only credential that the kubelet can be given.';
    return unsupported(field, seen, 'Set discovery.tlsBootstrapToken');
  }
  const token = tokenField.token();
  return endpoint && discoveryCa && token ? { endpoint, token, discoveryCa } : undefined;
}

/** As kubeadm chooses them: the unnamed cluster of a cluster-info file, else those of the current context. */
function currentEntries(kubeconfig: Field): { cluster?: Field; user?: Field } {
  const find = (kind: string, name: string | undefined) => {
    const entries = kubeconfig.at(`${kind}s`).items();
    return entries.find((entry) => entry.at('name').text() === name)?.at(kind);
  };
  const context = find('context', kubeconfig.at('current-context').text());
  return {
    cluster: find('cluster', undefined) ?? find('cluster', context?.at('cluster').text()),
    user: context && find('user', context.at('user').text()),
  };
}

function readCa(cluster: Field, directory: string, files: FileSet): string | undefined {
  const embedded = cluster.at('certificate-authority-data').text();
  const path = cluster.at('certificate-authority').text();
  const fromFile = path ? files.get(realPath(posix.resolve(directory, path)))?.content : undefined;
  const pem = (embedded ? decodeBase64(embedded) : fromFile)?.toString();
  if (pem && holdsCertificate(pem)) return pem;
  const seen = 'The kubeconfig of discovery.file has no CA certificate, embedded or among write_files.';
  return unsupported(cluster, seen, 'Set certificate-authority-data');
}

function unsupported(field: Field, seen: string, cure: string): undefined {
  return field.refuse('kubeadm-config-unsupported', seen, `${cure}, or use discovery.bootstrapToken.`);
}
