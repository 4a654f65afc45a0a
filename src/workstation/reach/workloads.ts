import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { DiagnosedError, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { type Kubeconfig, parseKubeconfig } from '../../kubernetes/kubeconfig.ts';
import { strings } from '../../kubernetes/resources.ts';
import { inPrivateFolder } from './clean-up.ts';
import { type Cluster, diagnosisOf, type Limits, read, visit } from './cluster.ts';
import { type CapiCluster, type Inventory, listClusters, readInventories } from './cluster-api.ts';
import type { Target } from './target.ts';

/** A cluster that the management cluster knows, with its credentials or the reason why there are none. */
type Workload = { name: string; object: CapiCluster } & ({ kubeconfig: Kubeconfig } | { problem: Diagnosis });

/** Makes a command's report on one cluster. Only a management cluster can supply the `inventory`. */
export type Reporter<Report> = {
  /** Reads what else the reports need of the management cluster. */
  prepare?(management: Cluster): Promise<void>;
  read(cluster: Cluster, inventory?: Inventory): Promise<Report>;
  /** The report on a cluster that could not be read. */
  unread(name: string, problem: Diagnosis, inventory?: Inventory): Report;
};

const atOnce = 4;
const longestTurn = 2000;
const credentialVariable = 'BOOTSTRAPCTL_CREDENTIAL';
const credentialVersion = 'client.authentication.k8s.io/v1';

/** A report on each cluster that this one manages. Each has the whole of the time limit. */
export async function reportOnWorkloads<Report>(
  management: Target,
  limits: Limits,
  reporter: Reporter<Report>,
  onProgress: (done: number, total: number) => void,
): Promise<Report[]> {
  const [workloads, inventoryOf] = await visit(management, limits, (cluster) =>
    Promise.all([listWorkloads(cluster), readInventories(cluster), reporter.prepare?.(cluster)]),
  );
  let done = 0;
  return severalAtOnce(workloads, (workload) => {
    const inventory = inventoryOf(workload.object);
    return asTarget(workload, (target) => visit(target, limits, (cluster) => reporter.read(cluster, inventory)))
      .catch((error: unknown) => reporter.unread(workload.name, diagnosisOf(error), inventory))
      .finally(() => onProgress(++done, workloads.length));
  });
}

async function listWorkloads(management: Cluster): Promise<Workload[]> {
  const clusters = await listClusters(management);
  if (clusters.length === 0) {
    throw new DiagnosedError(diagnose('not-a-management-cluster', `${management.name} manages no cluster.`));
  }
  const workloads = clusters.map(async (object): Promise<Workload> => {
    const { name: bare, namespace } = object.metadata;
    const isAmbiguous = clusters.filter(({ metadata }) => metadata.name === bare).length > 1;
    const name = isAmbiguous ? `${namespace}/${bare}` : bare;
    return readKubeconfig(management, object).then(
      (kubeconfig) => ({ name, object, kubeconfig }),
      (error: unknown) => ({ name, object, problem: diagnosisOf(error) }),
    );
  });
  return Promise.all(workloads);
}

/** Only the server and the certificates are taken, so that a Secret cannot make the workstation run a plugin. */
async function readKubeconfig(management: Cluster, { metadata }: CapiCluster): Promise<Kubeconfig> {
  const name = `${metadata.name}-kubeconfig`;
  const path = `/api/v1/namespaces/${metadata.namespace}/secrets/${name}`;
  const secret = await read(management, path, z.object({ data: strings }));
  const kubeconfig = parseKubeconfig(Buffer.from(secret?.data.value ?? '', 'base64').toString());
  if (kubeconfig) return kubeconfig;
  const fault = secret ? 'holds no kubeconfig with a client certificate' : 'does not exist';
  const seen = `The Secret ${metadata.namespace}/${name} ${fault}.`;
  const cure = 'Cluster API writes that Secret once the cluster has an endpoint. See the conditions of the Cluster.';
  throw new DiagnosedError(diagnose('kubeconfig-unusable', seen, { cure }));
}

/**
 * Lends `use` a target for the workload cluster. kubectl needs a file, so it gets one with only the server and its CA.
 * The client's key stays in memory: it reaches kubectl through the environment, by way of a credential plugin.
 */
export async function asTarget<T>(workload: Workload, use: (target: Target) => Promise<T>): Promise<T> {
  if ('problem' in workload) throw new DiagnosedError(workload.problem);
  const { server, tls } = workload.kubeconfig;
  const name = 'workload';
  const exec = {
    apiVersion: credentialVersion,
    command: 'printenv',
    args: [credentialVariable],
    interactiveMode: 'Never',
  };
  const publicPart = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server, 'certificate-authority-data': Buffer.from(tls.ca).toString('base64') } }],
    users: [{ name, user: { exec } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
  const status = { clientCertificateData: tls.cert, clientKeyData: tls.key };
  const env = {
    [credentialVariable]: JSON.stringify({ apiVersion: credentialVersion, kind: 'ExecCredential', status }),
  };
  return inPrivateFolder(async (folder) => {
    const file = join(folder, 'server.json');
    await writeFile(file, JSON.stringify(publicPart));
    const flags = [`--kubeconfig=${file}`, `--cache-dir=${folder}`];
    return use({ name: workload.name, server, kubectl: { flags, env } });
  });
}

/** Works on a few items at once. After two seconds the next item starts, so a slow one holds up no other. */
export async function severalAtOnce<Item, Result>(
  items: Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Promise<Result>[] = [];
  const queue = items.values();
  const takeTurns = async (): Promise<void> => {
    for (const item of queue) {
      const result = work(item);
      results.push(result);
      await Promise.race([result, sleep(longestTurn, undefined, { ref: false })]);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, takeTurns));
  return Promise.all(results);
}
