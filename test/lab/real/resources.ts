import type { Clients } from '../cluster/clients.ts';

export const NAMESPACE = 'default';
export const CLUSTER_NAME = 'lab';
export const INFRASTRUCTURE_GROUP = 'infrastructure.cluster.x-k8s.io';
export const API_VERSION = 'v1beta2';

const GROUPS = {
  Secret: '',
  Cluster: 'cluster.x-k8s.io',
  Machine: 'cluster.x-k8s.io',
  MachineDeployment: 'cluster.x-k8s.io',
  MachineHealthCheck: 'cluster.x-k8s.io',
  KubeadmConfigTemplate: 'bootstrap.cluster.x-k8s.io',
  KubeadmControlPlane: 'controlplane.cluster.x-k8s.io',
  LabCluster: INFRASTRUCTURE_GROUP,
  LabMachine: INFRASTRUCTURE_GROUP,
  LabMachineTemplate: INFRASTRUCTURE_GROUP,
};
export type Kind = keyof typeof GROUPS;

export interface Metadata {
  name: string;
  labels?: Record<string, string>;
  finalizers?: string[];
  deletionTimestamp?: string;
}

export interface Condition {
  type: string;
  status: string;
  message?: string;
}

export interface Machine {
  metadata: Metadata;
  spec: { version: string; bootstrap: { dataSecretName?: string }; infrastructureRef: { name: string } };
  status?: { phase?: string; nodeRef?: { name: string }; conditions?: Condition[] };
}

export const plural = (kind: string) => `${kind.toLowerCase()}s`;
export const reference = (kind: Kind, name: string) => ({ apiGroup: GROUPS[kind], kind, name });
export const isControlPlane = ({ metadata }: Machine) => 'cluster.x-k8s.io/control-plane' in (metadata.labels ?? {});
export const condition = ({ status }: Machine, type: string) => status?.conditions?.find((one) => one.type === type);

const apiVersion = (kind: Kind) => (GROUPS[kind] ? `${GROUPS[kind]}/${API_VERSION}` : 'v1');

function path(kind: Kind, name?: string): string {
  const root = GROUPS[kind] ? 'apis' : 'api';
  const collection = `/${root}/${apiVersion(kind)}/namespaces/${NAMESPACE}/${plural(kind)}`;
  return name ? `${collection}/${name}` : collection;
}

/** The management cluster's objects. A field that a CRD does not know is an error, so no part of a spec is dropped. */
export class Resources {
  readonly #clients: Clients;

  constructor(clients: Clients) {
    this.#clients = clients;
  }

  async create(kind: Kind, name: string, content: object): Promise<void> {
    const metadata = { name, labels: { 'cluster.x-k8s.io/cluster-name': CLUSTER_NAME } };
    const body = { apiVersion: apiVersion(kind), kind, metadata, ...content };
    await this.#clients.api('POST', `${path(kind)}?fieldValidation=Strict`, body);
  }

  get<T>(kind: Kind, name: string): Promise<T> {
    return this.#clients.api<T>('GET', path(kind, name));
  }

  async list<T>(kind: Kind): Promise<T[]> {
    const { items } = await this.#clients.api<{ items: T[] }>('GET', path(kind));
    return items;
  }

  async patch(kind: Kind, name: string, change: object): Promise<void> {
    await this.#clients.api('PATCH', `${path(kind, name)}?fieldValidation=Strict`, change);
  }

  async delete(kind: Kind, name: string): Promise<void> {
    await this.#clients.api('DELETE', path(kind, name));
  }
}
