// What Cluster API would give a new machine, and gave today's. These schemas read both v1beta1 and v1beta2.
import * as z from 'zod';
import { minorOf } from '../../../kubernetes/resources.ts';
import { parseImage } from '../../bundles/image.ts';
import type { Cluster } from '../../reach/cluster.ts';
import { type CapiMachine, listAll, listClusters, listMachines, named, roleOf } from '../../reach/cluster-api.ts';

/** `mirror` is where a machine asks for the image first, in the form that `--mirror` takes. `ca` is that mirror's. */
export type Template = { isBottlerocket: boolean; image?: string; mirror?: string; ca?: string };

export type NodeGroup = {
  cluster: string;
  namespace: string;
  role: ReturnType<typeof roleOf>;
  name: string;
  /** The Kubernetes minor, as a Bundles writes it. */
  version?: string;
  /** Undefined if the object that holds it is missing. */
  template?: Template;
  machines: CapiMachine[];
};

const text = z.string().optional();

const mirrorSchema = z.object({
  endpoint: text,
  caCert: text,
  mirrors: z.array(z.object({ registry: text, endpoints: z.array(z.string()).default([]) })).default([]),
});

const kubeadmPart = z.object({
  bottlerocketBootstrap: z.object({ imageRepository: text, imageTag: text }).optional(),
  registryMirror: mirrorSchema.optional(),
});

/** Only a cluster's first machine is made from `clusterConfiguration`. */
const kubeadmSpec = z
  .object({ format: text, joinConfiguration: kubeadmPart.optional(), clusterConfiguration: kubeadmPart.optional() })
  .transform(({ format, joinConfiguration, clusterConfiguration }) => {
    const part = [joinConfiguration, clusterConfiguration].find((one) => one?.bottlerocketBootstrap?.imageRepository);
    const { imageRepository, imageTag } = part?.bottlerocketBootstrap ?? {};
    return templateOf(format, imageRepository && `${imageRepository}:${imageTag}`, part?.registryMirror);
  });

const etcdadmSpec = z
  .object({
    format: text,
    bottlerocketConfig: z.object({ bootstrapImage: text }).optional(),
    registryMirror: mirrorSchema.optional(),
  })
  .transform((spec) => templateOf(spec.format, spec.bottlerocketConfig?.bootstrapImage, spec.registryMirror));

/** A lone `endpoint` mirrors only the stock registry. An endpoint is written as HOST:PORT/v2/NAMESPACE. */
function templateOf(format?: string, image?: string, mirrors?: z.infer<typeof mirrorSchema>): Template {
  const { host } = parseImage(image ?? '');
  const listed = mirrors?.mirrors.find(({ registry }) => registry === host)?.endpoints[0];
  const endpoint = (host === 'public.ecr.aws' && mirrors?.endpoint) || listed;
  const mirror = endpoint?.replace(/^(?:https:\/\/)?([^/]+)(?:\/v2(?=\/|$))?/, '$1');
  return { isBottlerocket: format === 'bottlerocket' || Boolean(image), image, mirror, ca: mirrors?.caCert };
}

const deploymentSpec = z.object({
  clusterName: z.string(),
  template: z.object({ spec: z.object({ version: text, bootstrap: z.object({ configRef: named.optional() }) }) }),
});

/** Lists a kind, and returns a function that finds the spec of one object. */
async function specsOf<Spec>(management: Cluster, resource: string, group: string, spec: z.ZodType<Spec>) {
  const objects = await listAll(management, resource, withSpec(spec), `${group}.cluster.x-k8s.io`);
  return (namespace: string, name?: string): Spec | undefined =>
    objects.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name)?.spec;
}

export function withSpec<Spec>(spec: z.ZodType<Spec>) {
  return z.object({ metadata: named.extend({ namespace: z.string() }), spec });
}

export async function listNodeGroups(management: Cluster): Promise<NodeGroup[]> {
  const clusters = await listClusters(management);
  const hasEtcd = clusters.some(({ spec }) => spec.managedExternalEtcdRef);
  const [allMachines, deployments, controlPlaneOf, workersOf, etcdOf] = await Promise.all([
    listMachines(management),
    listAll(management, 'machinedeployments', withSpec(deploymentSpec)),
    specsOf(
      management,
      'kubeadmcontrolplanes',
      'controlplane',
      z.object({ version: text, kubeadmConfigSpec: kubeadmSpec }),
    ),
    specsOf(management, 'kubeadmconfigtemplates', 'bootstrap', z.object({ template: z.object({ spec: kubeadmSpec }) })),
    hasEtcd
      ? specsOf(management, 'etcdadmclusters', 'etcdcluster', z.object({ etcdadmConfigSpec: etcdadmSpec }))
      : undefined,
  ]);
  return clusters.flatMap(({ metadata: { name: cluster, namespace }, spec }) => {
    const isOwn = (object: CapiMachine | (typeof deployments)[number]): boolean =>
      object.metadata.namespace === namespace && object.spec.clusterName === cluster;
    const group = (role: NodeGroup['role'], name: string, release?: string, template?: Template): NodeGroup => {
      const machines = allMachines
        .filter((machine) => isOwn(machine) && roleOf(machine) === role)
        .filter(({ metadata }) => role !== 'worker' || metadata.labels['cluster.x-k8s.io/deployment-name'] === name);
      return { cluster, namespace, role, name, version: release && `1.${minorOf(release)}`, template, machines };
    };
    const controlPlane = controlPlaneOf(namespace, spec.controlPlaneRef?.name);
    const etcd = spec.managedExternalEtcdRef?.name;
    return [
      group(
        'control-plane',
        spec.controlPlaneRef?.name ?? cluster,
        controlPlane?.version,
        controlPlane?.kubeadmConfigSpec,
      ),
      ...(etcd ? [group('etcd', etcd, controlPlane?.version, etcdOf?.(namespace, etcd)?.etcdadmConfigSpec)] : []),
      ...deployments.filter(isOwn).map((deployment) => {
        const { version, bootstrap } = deployment.spec.template.spec;
        const template = workersOf(namespace, bootstrap.configRef?.name)?.template.spec;
        return group('worker', deployment.metadata.name, version, template);
      }),
    ];
  });
}

/** Returns a function that gives what a machine was made from. These objects hold join tokens, which are not kept. */
export async function readMachineConfigs(management: Cluster, groups: NodeGroup[]) {
  const hasEtcd = groups.some(({ role }) => role === 'etcd');
  const [kubeadm, etcdadm] = await Promise.all([
    specsOf(management, 'kubeadmconfigs', 'bootstrap', kubeadmSpec),
    hasEtcd ? specsOf(management, 'etcdadmconfigs', 'bootstrap', etcdadmSpec) : undefined,
  ]);
  return (machine: CapiMachine): Template | undefined =>
    (roleOf(machine) === 'etcd' ? etcdadm : kubeadm)?.(
      machine.metadata.namespace,
      machine.spec.bootstrap?.configRef?.name,
    );
}
