import { isMapping } from '../system/mapping.ts';

type Mapping = Record<string, unknown>;

/** The node's name and address. We choose them, so that kubeadm, the kubelet and etcd agree. */
type OwnNode = { name: string; address?: string };

function mapping(value: unknown): Mapping {
  return isMapping(value) ? value : {};
}

function withAddress(holder: Mapping, address: string | undefined): Mapping {
  return { ...holder, localAPIEndpoint: { ...mapping(holder.localAPIEndpoint), advertiseAddress: address } };
}

function edit(documents: Mapping[], kind: string, name: string, change: (document: Mapping) => Mapping): Mapping[] {
  const found = documents.find((document) => document.kind === kind);
  const apiVersion = documents.find((document) => String(document.apiVersion).startsWith('kubeadm.'))?.apiVersion;
  const edited = change(found ?? { apiVersion, kind });
  const nodeRegistration = { ...mapping(edited.nodeRegistration), name };
  return [...documents.filter((document) => document !== found), { ...edited, nodeRegistration }];
}

export function initConfig(documents: Mapping[], { name, address }: OwnNode, token: string): Mapping[] {
  return edit(documents, 'InitConfiguration', name, (document) => {
    const [first, ...others] = Array.isArray(document.bootstrapTokens) ? document.bootstrapTokens : [];
    return { ...withAddress(document, address), bootstrapTokens: [{ ...mapping(first), token }, ...others] };
  });
}

/** With a kubeconfig, kubeadm needs no token, so an expired one cannot stop it. */
type JoinCredential = { newToken: string | undefined } | { kubeconfig: string };

export function joinConfig(documents: Mapping[], { name, address }: OwnNode, credential: JoinCredential): Mapping[] {
  return edit(documents, 'JoinConfiguration', name, (document) => ({
    ...document,
    discovery: withCredential(mapping(document.discovery), credential),
    ...(address && { controlPlane: withAddress(mapping(document.controlPlane), address) }),
  }));
}

function withCredential(discovery: Mapping, credential: JoinCredential): Mapping {
  if ('kubeconfig' in credential)
    return { timeout: discovery.timeout, file: { kubeConfigPath: credential.kubeconfig } };
  const token = credential.newToken;
  if (!token) return discovery;
  const bootstrapToken = isMapping(discovery.bootstrapToken) ? { ...discovery.bootstrapToken, token } : undefined;
  return { ...discovery, bootstrapToken, tlsBootstrapToken: token };
}

/** v1beta4 can turn an add-on off in the ClusterConfiguration. */
export function isAddonDisabled(documents: Mapping[], key: 'dns' | 'proxy'): boolean {
  return documents.some((document) => document.kind === 'ClusterConfiguration' && mapping(document[key]).disabled);
}

export function externalEtcdEndpoints(documents: Mapping[]): string[] {
  return documents.flatMap((document) => mapping(mapping(document.etcd).external).endpoints ?? []).map(String);
}
