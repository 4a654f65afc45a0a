import { posix } from 'node:path';
import * as z from 'zod';
import { isMapping } from '../../system/mapping.ts';
import { decodeBase64, decodeText, shown } from '../text.ts';
import type { Field } from './field.ts';
import { type FileSet, realPath } from './files.ts';
import { holdsCertificate } from './key-pairs.ts';
import { endpoint, listOf, optionalText, optionalToken, refuse, requiredText, section } from './schemas.ts';
import { defaultApiPort, type JoinConfig } from './user-data.ts';

type Discovery = Pick<JoinConfig, 'endpoint' | 'token' | 'discovery' | 'discoveryCa'>;

const tlsBootstrap = section({ tlsBootstrapToken: optionalToken });

const access = section({
  apiServerEndpoint: endpoint(defaultApiPort),
  token: optionalToken.transform((token, context) => {
    return token ?? refuse(context, 'It is missing or empty.', { id: 'token-malformed' });
  }),
});

const hash = requiredText
  .transform((text) => text.toLowerCase())
  .refine((text) => /^sha256:[0-9a-f]{64}$/.test(text), 'It is not "sha256:" and 64 hex digits.');

const trust = section({ caCertHashes: listOf(hash), unsafeSkipCAVerification: z.boolean().nullish() }).refine(
  ({ caCertHashes, unsafeSkipCAVerification }) => unsafeSkipCAVerification || caCertHashes.length > 0,
  { path: ['caCertHashes'], error: 'It is empty and unsafeSkipCAVerification is not set, which kubeadm refuses.' },
);

export function readDiscovery(discovery: Field, files: FileSet): Discovery | undefined {
  const tlsToken = discovery.parse(tlsBootstrap)?.tlsBootstrapToken;
  const byToken = discovery.at('bootstrapToken');
  const byFile = discovery.at('file');
  if (byToken.isGiven === byFile.isGiven) return discovery.invalid('It needs exactly one of bootstrapToken and file.');
  return byToken.isGiven ? readTokenDiscovery(byToken, tlsToken) : readFileDiscovery(discovery, files);
}

function readTokenDiscovery(byToken: Field, tlsToken: string | undefined): Discovery | undefined {
  const server = byToken.parse(access);
  const caCertHashes = byToken.parse(trust)?.caCertHashes;
  if (!server || !caCertHashes) return undefined;
  const { apiServerEndpoint, token } = server;
  // The document goes on to kubeadm, which needs the port written out.
  if (isMapping(byToken.value)) byToken.value.apiServerEndpoint = apiServerEndpoint;
  return { endpoint: apiServerEndpoint, token: tlsToken ?? token, discovery: { token, caCertHashes } };
}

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
function readFileDiscovery(discovery: Field, files: FileSet): Discovery | undefined {
  const path = discovery.at('file').parse(section({ kubeConfigPath: requiredText }))?.kubeConfigPath;
  if (!path) return undefined;
  const pathField = discovery.at('file', 'kubeConfigPath');
  const file = files.get(realPath(path));
  if (!file) {
    const what = path.includes('://') ? 'is a URL' : `names ${shown(path)}, which is not among write_files`;
    return unsupported(pathField, `discovery.file ${what}.`, 'Put the kubeconfig in write_files and give its path');
  }
  if (file.damaged) return undefined;

  const name = shown(file.path);
  const documents = discovery.report.readYaml(name, 'kubernetes', () => decodeText(file.content));
  if (!documents) return undefined;
  if (!documents[0]) return pathField.invalid(`The kubeconfig ${name} is empty.`);
  const current = currentEntries(documents[0]);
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
function currentEntries(kubeconfig: Field): { cluster: Field; user?: Field } | undefined {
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

function readCa(cluster: Field, directory: string, files: FileSet): string | undefined {
  const given = cluster.parse(authority);
  if (!given) return undefined;
  const { 'certificate-authority-data': embedded, 'certificate-authority': path } = given;
  const fromFile = path ? files.get(realPath(posix.resolve(directory, path)))?.content : undefined;
  const pem = (embedded ? decodeBase64(embedded) : fromFile)?.toString();
  if (pem && holdsCertificate(pem)) return pem;
  const seen = 'The kubeconfig of discovery.file has no CA certificate, embedded or among write_files.';
  return unsupported(cluster, seen, 'Set certificate-authority-data');
}

function unsupported(field: Field, seen: string, cure: string): undefined {
  return field.refuse('kubeadm-config-unsupported', seen, `${cure}, or use discovery.bootstrapToken.`);
}
