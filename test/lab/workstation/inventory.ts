import type { Lab } from '../lab.ts';
import { kubeconfig } from '../site.ts';
import { until } from '../until.ts';

const GROUP = 'cluster.x-k8s.io';
const VERSION = 'v1beta2';

/** Stands in for a management cluster: Cluster API's kinds, with no schema and no controller. */
export class Inventory {
  readonly #lab: Lab;

  static async open(lab: Lab): Promise<Inventory> {
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    for (const kind of ['Cluster', 'Machine', 'MachineHealthCheck']) {
      const plural = `${kind.toLowerCase()}s`;
      const versions = [{ name: VERSION, served: true, storage: true, schema }];
      await lab.api('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
        metadata: {
          name: `${plural}.${GROUP}`,
          annotations: { 'api-approved.kubernetes.io': 'unapproved, a stand-in' },
        },
        spec: { group: GROUP, scope: 'Namespaced', names: { kind, plural }, versions },
      });
    }
    return new Inventory(lab);
  }

  private constructor(lab: Lab) {
    this.#lab = lab;
  }

  /** Without a host and port, the cluster has no kubeconfig yet. */
  async addCluster(name: string, server?: string): Promise<void> {
    const conditions = ['InfrastructureReady', 'ControlPlaneInitialized'].map((type) => ({ type, status: 'True' }));
    await this.add('Cluster', { metadata: { name }, status: { conditions } });
    if (!server) return;
    const secret = {
      metadata: { name: `${name}-kubeconfig` },
      stringData: { value: kubeconfig(server, this.#lab.pki) },
    };
    await this.#lab.api('POST', '/api/v1/namespaces/default/secrets', secret);
  }

  async add(kind: string, fields: object): Promise<void> {
    const path = `/apis/${GROUP}/${VERSION}/namespaces/default/${kind.toLowerCase()}s`;
    const object = { apiVersion: `${GROUP}/${VERSION}`, kind, ...fields };
    await until(`the cluster takes a ${kind}`, () => this.#lab.api('POST', path, object), 30_000);
  }
}
