import { type ContainerLog, containerLogs } from '../../bottlerocket/pod-logs.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { type Details, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { parsePod } from '../../kubernetes/manifest.ts';
import { firstMatch } from '../../system/errors.ts';
import { ageOfProcessMounting, isRunning } from '../../system/processes.ts';
import { type Machine, nodeName } from '../machine.ts';
import { explainExit, whyNotStarted } from './not-running.ts';
import { type PodFailure, probe, whyProbeMisses, whyProbeRefused } from './probes.ts';

export const kubeVip = 'kube-vip';

/** kube-vip has no probe. It exits at once if it cannot start, so having stayed up this long stands in for one. */
const steadyAfter = { firstStart: 2000, restart: 10_000 };

/** An API server that cannot use etcd exits after 30 s. */
const longestDoomedStart = 40_000;

/** An API server refuses everyone until it has loaded the cluster's roles, which is slow on a busy machine. */
const longestRoleLoading = 30_000;

/** Why the static pod under this key is not healthy. */
export async function podFailure(machine: Machine, key: string): Promise<PodFailure | undefined> {
  return (await probe(machine, key)) ?? (key === kubeVip ? unsteadiness(machine, key) : undefined);
}

async function unsteadiness(machine: Machine, key: string): Promise<PodFailure | undefined> {
  const { logs, restarts, age } = await startsOf(machine, key);
  if (logs.length === 0) return { reason: 'the kubelet has not started it' };
  if (age === undefined) return { reason: 'it is not running' };
  const needed = restarts > 0 ? steadyAfter.restart : steadyAfter.firstStart;
  return age < needed ? { reason: 'it has only just started', isUnproven: true } : undefined;
}

/** The pod's container logs, newest first. */
export async function logsOf(machine: Machine, key: string): Promise<ContainerLog[]> {
  const pod = parsePod(renderedManifest(machine.files, key));
  return pod ? containerLogs(machine.files, pod.metadata.name, await nodeName(machine)) : [];
}

/** One reading of how the kubelet has started a pod. There is no `age` unless its latest container runs. */
type Starts = { logs: ContainerLog[]; restarts: number; age?: number };

async function startsOf(machine: Machine, key: string): Promise<Starts> {
  const logs = await logsOf(machine, key);
  const [latest] = logs;
  // The pod's UID tells its process from that of another pod with the same program, such as a DaemonSet's.
  const age = latest && ageOfProcessMounting(machine.files, `/pods/${latest.podUid}/containers/`);
  return { logs, restarts: latest?.restarts ?? 0, age };
}

export async function crashLoop(machine: Machine, key: string, starts?: Starts): Promise<Diagnosis | undefined> {
  const { logs, restarts } = starts ?? (await startsOf(machine, key));
  // A reboot counts as a restart too, so one restart of a program that is running is no loop.
  if (restarts === 0 || (restarts === 1 && isRunning(machine.files, key))) return undefined;
  await machine.host.rememberSecrets(machine);
  // A container that could not be started leaves an empty log.
  const cause = explainExit(machine.files, key, logs) ?? (await whyNotStarted(machine, key));
  return cause ?? diagnose('static-pod-crashing', `${key} keeps exiting (restarts: ${restarts}). Its log is empty.`);
}

/** Why the pod's program is not running: the kubelet is down, cannot start it, or it keeps exiting. */
export async function whyNotRunning(machine: Machine, key: string, known?: Starts): Promise<Diagnosis | undefined> {
  const starts = known ?? (await startsOf(machine, key));
  const obstacle = starts.age === undefined ? await whyNotStarted(machine, key) : undefined;
  return obstacle ?? crashLoop(machine, key, starts);
}

/** For a pod with no probe, which shows its health only by staying up. */
export async function whyUnsteady(machine: Machine, key: string): Promise<Diagnosis | undefined> {
  const starts = await startsOf(machine, key);
  const { logs, restarts, age } = starts;
  if (logs.length === 0) return whyNotStarted(machine, key);
  const isSteady = age !== undefined && (age >= steadyAfter.restart || restarts < 3);
  return restarts === 0 || isSteady ? undefined : whyNotRunning(machine, key, starts);
}

/** By the API server's failing checks. Most of the others fail with etcd, so it comes first. */
const checkCures: (Details & { pattern: RegExp })[] = [
  {
    pattern: /^\[-\]etcd/m,
    cure: 'The API server cannot use etcd. Check that etcd has a quorum, and that this machine reaches it.',
  },
  {
    pattern: /^\[-\]kms-provider/m,
    cure: 'The API server cannot reach its KMS plugin. Get the plugin running on this Node, at the socket that the encryption config names.',
  },
];

async function causeInItsStarts(machine: Machine, key: string, failure: PodFailure): Promise<Diagnosis | undefined> {
  const starts = await startsOf(machine, key);
  // A late answer from a program that has long been up has nothing to do with its earlier exits.
  if (failure.isUnproven && (starts.age ?? 0) > longestDoomedStart) return undefined;
  return failure.answer ? crashLoop(machine, key, starts) : whyNotRunning(machine, key, starts);
}

export async function explainUnhealthy(machine: Machine, key: string, failure: PodFailure): Promise<Diagnosis> {
  const { reason, answer } = failure;
  const pod = parsePod(renderedManifest(machine.files, key));
  const seen = `${key} is not healthy: ${reason}.`;
  // The kubelet kills a pod that fails its probe, so such a pod's restarts are not the cause.
  const byFlags = answer ? whyProbeRefused(key, pod, answer, seen) : whyProbeMisses(pod, seen);
  if (byFlags?.id === 'binding-missing') {
    const { age = Infinity } = await startsOf(machine, key);
    if (age < longestRoleLoading) return diagnose('static-pod-unhealthy', `${seen} It has only just started.`);
  }
  const cause = byFlags ?? (await causeInItsStarts(machine, key, failure));
  if (cause) return cause;
  const errors = await machine.kubelet.errors(machine, `${key}-`);
  return diagnose('static-pod-unhealthy', [seen, ...errors].join('\n'), firstMatch(checkCures, answer?.body ?? ''));
}
