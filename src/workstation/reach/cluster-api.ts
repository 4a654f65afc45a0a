import * as z from 'zod';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { type Cluster, list, read } from './cluster.ts';
import { conditionsSchema, strings } from './objects.ts';

// These schemas read both v1beta1 and v1beta2.

const groupPath = '/apis/cluster.x-k8s.io';

const metadata = z.object({
  name: z.string(),
  namespace: z.string(),
  creationTimestamp: z.string(),
  deletionTimestamp: z.string().optional(),
  labels: strings,
  annotations: strings,
});

const clusterSchema = z.object({
  metadata,
  spec: z.object({ paused: z.boolean().optional() }).prefault({}),
  status: z.object({ conditions: conditionsSchema }).prefault({}),
});

const machineSchema = z.object({
  metadata,
  spec: z.object({ clusterName: z.string() }),
  status: z
    .object({
      phase: z.string().default('Unknown'),
      nodeRef: z.object({ name: z.string() }).optional(),
      conditions: conditionsSchema,
    })
    .prefault({}),
});

const expression = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).default([]) });

const healthCheckSchema = z.object({
  metadata,
  spec: z.object({
    clusterName: z.string(),
    selector: z.object({ matchLabels: strings, matchExpressions: z.array(expression).default([]) }),
    nodeStartupTimeout: z.string().optional(),
    checks: z.object({ nodeStartupTimeoutSeconds: z.number().optional() }).optional(),
  }),
  status: z.object({ conditions: conditionsSchema }).prefault({}),
});

export type CapiCluster = z.infer<typeof clusterSchema>;
export type CapiMachine = z.infer<typeof machineSchema>;
export type HealthCheck = z.infer<typeof healthCheckSchema>;

async function listAll<T>(management: Cluster, resource: string, schema: z.ZodType<T>): Promise<T[]> {
  const group = await read(management, groupPath, z.object({ preferredVersion: z.object({ version: z.string() }) }));
  if (!group) {
    throw new DiagnosedError(diagnose('not-a-management-cluster', `${management.name} does not have Cluster API.`));
  }
  return list(management, `${groupPath}/${group.preferredVersion.version}/${resource}`, schema);
}

export const listClusters = (management: Cluster) => listAll(management, 'clusters', clusterSchema);
export const listMachines = (management: Cluster) => listAll(management, 'machines', machineSchema);
export const listHealthChecks = (management: Cluster) => listAll(management, 'machinehealthchecks', healthCheckSchema);

/** For each control-plane Machine of a cluster, the name of its Node if it has one. */
export type MachineNodes = (string | undefined)[];

export function machineNodesOf({ metadata: cluster }: CapiCluster, machines: CapiMachine[]): MachineNodes {
  return machines
    .filter(({ metadata, spec }) => metadata.namespace === cluster.namespace && spec.clusterName === cluster.name)
    .filter(({ metadata }) => 'cluster.x-k8s.io/control-plane' in metadata.labels)
    .map(({ status }) => status.nodeRef?.name);
}
