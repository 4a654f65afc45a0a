import * as z from 'zod';
import { DiagnosedError, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { conditionsSchema, strings } from '../../kubernetes/resources.ts';
import { type Cluster, diagnosisOf, list, read } from './cluster.ts';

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

/** What a management cluster knows of one cluster. `problem` is why its Machines could not be read. */
export type Inventory = { cluster: CapiCluster; machines: CapiMachine[]; checks: HealthCheck[]; problem?: Diagnosis };

/** Reads the objects of all clusters at once, and returns a function that picks out those of one. */
export async function readInventories(management: Cluster): Promise<(cluster: CapiCluster) => Inventory> {
  try {
    const [machines, checks] = await Promise.all([
      listAll(management, 'machines', machineSchema),
      listAll(management, 'machinehealthchecks', healthCheckSchema),
    ]);
    return (cluster) => {
      const belongs = ({ metadata, spec }: CapiMachine | HealthCheck): boolean =>
        metadata.namespace === cluster.metadata.namespace && spec.clusterName === cluster.metadata.name;
      return { cluster, machines: machines.filter(belongs), checks: checks.filter(belongs) };
    };
  } catch (error) {
    return (cluster) => ({ cluster, machines: [], checks: [], problem: diagnosisOf(error) });
  }
}
