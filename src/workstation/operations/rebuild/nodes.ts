import * as z from 'zod';
import { diagnose } from '../../../diagnoses/diagnosis.ts';
import { act, done, once, type Waiting, waiting } from '../../../engine/step.ts';
import { etcdPod } from '../../../etcd/client/pod.ts';
import { components } from '../../../kubeadm/outputs.ts';
import { controlPlaneRole } from '../../../node/identity/own-node.ts';
import { someOf } from '../../../system/units.ts';
import { addressOf } from '../../fleet/nodes/sightings.ts';
import { type Cluster, defaultTimeout, diagnosisOf, list, read } from '../../reach/cluster.ts';
import { refusalOf } from '../../reach/failures.ts';
import {
  type ClusterNode,
  isReady,
  listNodes,
  listStaticPods,
  systemPath,
  withoutReadyPod,
} from '../../reach/objects.ts';
import { withSsh } from '../../reach/ssh/connect.ts';
import { type OperationWork, type Step, task, type Verdict } from '../runner/step.ts';
import type { SiteMachine } from '../site/machine.ts';
import { nameOf as nameOrAddress } from '../site/site.ts';
import { askApi } from '../site/subject.ts';
import { restartKubelet } from './pods.ts';
import { onEach, type Rebuild } from './rebuild.ts';
import { assertServesFrom } from './serving.ts';

function onCluster<T>(
  { site, facts }: Rebuild,
  signal: AbortSignal,
  use: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  return askApi(site.subject.target, { signal, timeout: 2 * defaultTimeout }, async (cluster) => {
    await assertServesFrom(cluster, facts.revision);
    return use(cluster);
  });
}

const nameOf = ({ metadata }: ClusterNode): string => metadata.name;

/** A kubelet that lives renews its lease well within this time. */
const longestLeasePause = 20_000;

/** While such a Node is left, its pods are not moved, and a joining control plane would look for its etcd. */
export function deleteGoneNodes(rebuild: Rebuild): Step[] {
  const { gone, staleNodes, revision } = rebuild.facts;
  const isGone = (node: ClusterNode): boolean => {
    const name = nameOf(node);
    return (
      staleNodes.includes(name) ||
      gone.some((one) => (one.name ? one.name === name : one.address === addressOf({ name, node })))
    );
  };
  const deleteNodes = act<OperationWork>('the Nodes to be deleted', ({ signal }) =>
    onCluster(rebuild, signal, async (cluster) => {
      const { nodes, reporting } = await readNodes(cluster, revision);
      for (const name of nodes.filter(isGone).map(nameOf)) {
        if (reporting.includes(name)) rebuild.access.warn?.(`The kubelet of ${name} reports, so its Node is kept.`);
        else await deleteNode(cluster, name);
      }
    }),
  );
  // Only a control plane's ports were tried from inside the cluster. Any other machine gets the time to report.
  const pause = staleNodes.length > 0 || gone.some(({ role }) => role === 'worker') ? longestLeasePause : 0;
  const names = [...new Set([...gone.map(nameOrAddress), ...staleNodes])];
  const step: Step = {
    name: 'delete-nodes',
    says: `Delete any Node of ${names.join(', ')}, unless its kubelet reports.`,
    budget: () => ({ timeout: 60_000, attempts: 8 }),
    begin() {
      const due = performance.now() + pause;
      return {
        look: (context) =>
          performance.now() < due ? waiting('live kubelets to report') : (once(context, deleteNodes) ?? done()),
      };
    },
  };
  return names.length > 0 ? [step] : [];
}

async function deleteNode({ api, signal }: Cluster, name: string): Promise<void> {
  // Its mirror pods would outlast it by up to a minute.
  const mirrorPods = `${systemPath}/pods?fieldSelector=spec.nodeName%3D${name}&labelSelector=tier%3Dcontrol-plane`;
  for (const path of [`${mirrorPods}&gracePeriodSeconds=0`, `/api/v1/nodes/${name}`]) {
    const answer = await api.request({ path, method: 'DELETE', signal });
    if (answer.status >= 300 && answer.status !== 404) throw refusalOf(answer);
  }
}

/** A kubelet registers only when it starts. If we cannot reach a worker, Cluster API replaces its machine. */
export function registerNodes(rebuild: Rebuild): Step[] {
  const { unknownControlPlanes, unknownWorkers } = rebuild.facts;
  const names = [...unknownControlPlanes, ...unknownWorkers.map(({ name }) => name)];
  const controlPlanes = rebuild.controlPlanes.filter(({ host }) => unknownControlPlanes.includes(host.name));
  const { access } = rebuild;
  const restart = ['systemctl', 'restart', 'kubelet'];
  const restartAll = async (signal: AbortSignal): Promise<void> => {
    await onEach(controlPlanes, (machine) => restartKubelet(machine, signal));
    for (const worker of unknownWorkers) {
      const failure = await withSsh(worker, { ...access, signal }, (ssh) => ssh.runOnHost(restart)).then(
        ({ exitCode, stderr }) => (exitCode === 0 ? undefined : stderr),
        (error: unknown) => diagnosisOf(error).seen,
      );
      signal.throwIfAborted();
      if (failure === undefined) continue;
      access.warn?.(`${worker.name} has no Node until its kubelet is restarted. ${failure}`);
      await rebuild.remember({ unknownWorkers: rebuild.facts.unknownWorkers.filter((one) => one !== worker) }, signal);
    }
  };
  const says = `Restart the kubelets of ${names.join(', ')}, so that they register again.`;
  const budget = () => ({ timeout: 120_000 * names.length, attempts: 1 });
  return names.length > 0 ? [{ ...task('register-nodes', says, restartAll), budget }] : [];
}

type NodesSeen = { nodes: ClusterNode[]; reporting: string[] };

export function awaitNodes(rebuild: Rebuild, timeout: number): Step {
  const read = (cluster: Cluster): Promise<NodesSeen> => readNodes(cluster, rebuild.facts.revision);
  return {
    name: 'wait-nodes',
    says: 'Wait until the Nodes are Ready.',
    budget: () => ({ timeout, attempts: 1 }),
    look: ({ signal }) => onCluster(rebuild, signal, read).then((seen) => judgeNodes(rebuild, seen), apiTrouble),
  };
}

/** Until their kubelets report these pods anew, `preflight` would advise to replace the machines. */
export function awaitControlPlanePods(rebuild: Rebuild, timeout: number): Step {
  const findUnready = async (cluster: Cluster): Promise<string[]> => {
    const [nodes, pods] = await Promise.all([listNodes(cluster), listStaticPods(cluster)]);
    const reported = pods.filter(({ metadata }) => Number(metadata.resourceVersion) > rebuild.facts.revision);
    return rebuild.controlPlanes.flatMap((machine) => {
      const node = nodeNameOf(machine, nodes);
      const here = reported.filter(({ spec }) => spec.nodeName === node);
      const expected = [...components, etcdPod].filter((pod) => pod in machine.pods);
      return withoutReadyPod(expected, here).map((pod) => `${pod}-${node}`);
    });
  };
  const cure = 'Run `bootstrapctl doctor --ssh ADDRESS` for that machine. Then run the same command again.';
  const judge = (unready: string[]): Verdict => {
    const explain = () => diagnose('control-plane-unhealthy', `Not Ready: ${someOf(unready)}.`, { cure });
    return unready.length > 0 ? waiting(someOf(unready), explain) : done();
  };
  return {
    name: 'wait-pods',
    says: "Wait until the control plane's pods are Ready.",
    budget: () => ({ timeout, attempts: 1 }),
    look: ({ signal }) => onCluster(rebuild, signal, findUnready).then(judge, apiTrouble),
  };
}

function judgeNodes(rebuild: Rebuild, { nodes, reporting }: NodesSeen): Verdict {
  const { unknownControlPlanes, unknownWorkers, downNodes } = rebuild.facts;
  // An operator may have taken the mark off an older Node on purpose.
  const registered = nodes.filter((node) => unknownControlPlanes.includes(nameOf(node)));
  const unmarked = registered.find(({ metadata }) => !(controlPlaneRole in metadata.labels));
  if (unmarked) return marking(rebuild, nameOf(unmarked));

  const controlPlanes = rebuild.controlPlanes.map((machine) => nodeNameOf(machine, nodes));
  const needed = [...controlPlanes, ...unknownWorkers.map(({ name }) => name)];
  if (!downNodes) {
    // A Node that the data itself shows as down is not ours to wait for. Later, silent Nodes are shown so too.
    const down = nodes.filter((node) => !isReady(node) && !needed.includes(nameOf(node))).map(nameOf);
    return act('the journal', ({ signal }) => rebuild.remember({ downNodes: down }, signal));
  }
  const back = nodes.filter((node) => isReady(node) && reporting.includes(nameOf(node))).map(nameOf);
  const missing = [...new Set([...needed, ...nodes.map(nameOf)])].filter((name) => !back.includes(name));
  const awaited = missing.filter((name) => !downNodes.includes(name));
  if (awaited.length > 0)
    return waiting(someOf(awaited), () => diagnose('nodes-not-back', `Not Ready: ${someOf(awaited)}.`));
  if (missing.length > 0)
    rebuild.access.warn?.(`These Nodes were not Ready before, and are not now: ${someOf(missing)}.`);
  return done();
}

const leasePath = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases';
const leaseSchema = z.object({ metadata: z.object({ name: z.string(), resourceVersion: z.coerce.number() }) });

/** The data shows each Node as it once was, so a Node counts only once its kubelet has written to the new cluster. */
async function readNodes(cluster: Cluster, firstRevision: number): Promise<NodesSeen> {
  const [nodes, leases] = await Promise.all([listNodes(cluster), list(cluster, leasePath, leaseSchema)]);
  const renewed = leases.filter(({ metadata }) => metadata.resourceVersion > firstRevision);
  return { nodes, reporting: renewed.map(({ metadata }) => metadata.name) };
}

function nodeNameOf({ host }: SiteMachine, nodes: ClusterNode[]): string {
  return nodes.map(nameOf).find((name) => name === host.name || name === host.hostname) ?? host.name;
}

const markedSchema = z.object({
  metadata: z.object({ resourceVersion: z.string() }),
  spec: z.object({ taints: z.array(z.looseObject({ key: z.string() })).default([]) }),
});

/** Does what kubeadm's mark-control-plane does. The patch replaces all taints, so it holds only for the version read. */
function marking(rebuild: Rebuild, name: string): Verdict {
  const path = `/api/v1/nodes/${name}`;
  const mark = async (cluster: Cluster): Promise<void> => {
    const node = await read(cluster, path, markedSchema);
    const labels = { [controlPlaneRole]: '', 'node.kubernetes.io/exclude-from-external-load-balancers': '' };
    const others = node?.spec.taints.filter(({ key }) => key !== controlPlaneRole) ?? [];
    const spec = { taints: [...others, { key: controlPlaneRole, effect: 'NoSchedule' }] };
    const answer = await cluster.send(path, { metadata: { ...node?.metadata, labels }, spec }, true);
    if (answer.status >= 300) throw refusalOf(answer);
  };
  const label = `${name} to be marked as a control plane`;
  return act<OperationWork>(label, ({ signal }) =>
    onCluster(rebuild, signal, mark).then(() => waiting(label), apiTrouble),
  );
}

/** The endpoint may still be moving between the API servers. */
function apiTrouble(error: unknown): Waiting {
  return waiting('the API to answer', () => diagnosisOf(error));
}
