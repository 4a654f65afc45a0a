import { kubernetesVersion } from '../cluster/kubeadm-config.ts';
import type { Lab } from '../lab.ts';
import { release } from '../parts/kubernetes.ts';
import { etcdRelease } from './etcd.ts';
import type { MachineImage } from './infrastructure.ts';
import { controlPlaneConfig, workerConfig } from './kubeadm-specs.ts';
import { CLUSTER_NAME, type Resources, reference } from './resources.ts';

const WORKERS = `${CLUSTER_NAME}-md-0`;
const HEALTH_CHECKS = {
  nodeStartupTimeoutSeconds: 600,
  unhealthyNodeConditions: ['Unknown', 'False'].map((status) => ({ type: 'Ready', status, timeoutSeconds: 300 })),
};

/** The parts of the specs that an upgrade changes. */
export interface VersionedSpecs {
  version: string;
  controlPlane: object;
  workers: object;
}

/** Writes and edits a cluster's specs as EKS Anywhere does. It touches nothing else. */
export class ClusterSpecs {
  readonly #lab: Lab;
  readonly #resources: Resources;

  constructor(lab: Lab, resources: Resources) {
    this.#lab = lab;
    this.#resources = resources;
  }

  /** Creates the templates of one version, and returns the specs that use them. */
  async prepare(image: MachineImage): Promise<VersionedSpecs> {
    const { site, endpoint } = this.#lab;
    const kubernetes = await release(image.kube);
    const hostImage = await site.registry.source(site.options.nodes ?? {}, kubernetes);
    const name = `${CLUSTER_NAME}-1-${kubernetes.minor}`;
    await this.#resources.create('LabMachineTemplate', name, { spec: { template: { spec: image } } });
    await this.#resources.create('KubeadmConfigTemplate', name, {
      spec: { template: { spec: workerConfig(hostImage) } },
    });

    const etcd = await etcdRelease(image.etcd);
    const facts = { release: kubernetes, etcdRelease: etcd, endpoint, ipv6: false, externalEtcd: [] };
    const version = kubernetesVersion(kubernetes);
    const infrastructureRef = reference('LabMachineTemplate', name);
    const bootstrap = { configRef: reference('KubeadmConfigTemplate', name) };
    // The Machine controller copies this label to the Node, whatever kubeadm has done there.
    const metadata = { labels: { 'node-role.kubernetes.io/control-plane': '' } };
    return {
      version,
      controlPlane: {
        version,
        machineTemplate: { metadata, spec: { infrastructureRef } },
        kubeadmConfigSpec: controlPlaneConfig(facts, hostImage),
      },
      workers: { template: { spec: { clusterName: CLUSTER_NAME, version, bootstrap, infrastructureRef } } },
    };
  }

  async create({ controlPlane, workers }: VersionedSpecs, controlPlanes: number): Promise<void> {
    await this.#createAuthorities();
    await this.#createCluster();
    const rollout = { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } } };
    await this.#resources.create('KubeadmControlPlane', CLUSTER_NAME, {
      spec: { ...controlPlane, replicas: controlPlanes, rollout },
    });
    await this.#resources.create('MachineDeployment', WORKERS, {
      spec: { ...workers, clusterName: CLUSTER_NAME, replicas: 1, selector: { matchLabels: {} } },
    });
    await this.#createHealthCheck('control-planes', { 'cluster.x-k8s.io/control-plane': '' }, '100%');
    await this.#createHealthCheck('workers', { 'cluster.x-k8s.io/deployment-name': WORKERS }, '40%');
  }

  upgradeControlPlanes({ controlPlane }: VersionedSpecs): Promise<void> {
    return this.#resources.patch('KubeadmControlPlane', CLUSTER_NAME, { spec: controlPlane });
  }

  upgradeWorkers({ workers }: VersionedSpecs): Promise<void> {
    return this.#resources.patch('MachineDeployment', WORKERS, { spec: workers });
  }

  /** Cluster API adopts CAs that it finds. With the lab's own, the lab's clients can reach the cluster. */
  async #createAuthorities(): Promise<void> {
    const { ca, etcdCa, frontProxyCa, serviceAccount } = this.#lab.pki;
    const pairs = { ca, etcd: etcdCa, proxy: frontProxyCa, sa: serviceAccount };
    for (const [purpose, { cert, key }] of Object.entries(pairs)) {
      await this.#resources.create('Secret', `${CLUSTER_NAME}-${purpose}`, {
        type: 'cluster.x-k8s.io/secret',
        stringData: { 'tls.crt': cert, 'tls.key': key },
      });
    }
  }

  async #createCluster(): Promise<void> {
    await this.#resources.create('LabCluster', CLUSTER_NAME, {
      spec: { controlPlaneEndpoint: { host: this.#lab.endpoint, port: 6443 } },
      status: { initialization: { provisioned: true } },
    });
    await this.#resources.create('Cluster', CLUSTER_NAME, {
      spec: {
        clusterNetwork: { pods: { cidrBlocks: ['192.168.0.0/16'] }, services: { cidrBlocks: ['10.96.0.0/12'] } },
        controlPlaneRef: reference('KubeadmControlPlane', CLUSTER_NAME),
        infrastructureRef: reference('LabCluster', CLUSTER_NAME),
      },
    });
  }

  #createHealthCheck(name: string, matchLabels: object, mostUnhealthy: string): Promise<void> {
    return this.#resources.create('MachineHealthCheck', name, {
      spec: {
        clusterName: CLUSTER_NAME,
        selector: { matchLabels },
        checks: HEALTH_CHECKS,
        remediation: { triggerIf: { unhealthyLessThanOrEqualTo: mostUnhealthy } },
      },
    });
  }
}
