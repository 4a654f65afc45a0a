import { type ContainerLog, containerLogs, rememberPodSecrets } from '../../bottlerocket/pod-logs.ts';
import { renderedManifest } from '../../bottlerocket/static-pods.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { failingChecks } from '../../kubernetes/failures.ts';
import { type ProbeKind, parsePod, probeUrls } from '../../kubernetes/manifest.ts';
import { isOwnPod } from '../../redaction/own-pods.ts';
import { redactQuoted } from '../../redaction/quoted.ts';
import { errorMessage, ranOutOfTime } from '../../system/errors.ts';
import type { HttpResponse } from '../../system/network/http.ts';
import { ageOfProcessMounting, isRunning } from '../../system/processes.ts';
import { type Machine, nodeName } from '../machine.ts';
import { explainExit, whyNotStarted } from './not-running.ts';
import { whyProbeMisses, whyProbeRefused } from './probes.ts';

export const kubeVip = 'kube-vip';

/** `isUnproven` means that the pod may be well: it answered late, as on a busy machine, or has only just started. */
export type PodFailure = { reason: string; isUnproven?: boolean; answer?: HttpResponse };

const probeTimeout = 2500;
/** kube-vip has no probe. It exits at once if it cannot start, so having stayed up this long stands in for one. */
const steadyAfter = { firstStart: 2000, restart: 10_000 };

/** An API server that cannot use etcd exits after 30 s. */
const longestDoomedStart = 40_000;

/** Why the static pod under this key is not healthy. */
export async function podFailure(machine: Machine, key: string): Promise<PodFailure | undefined> {
  return (await probe(machine, key)) ?? (key === kubeVip ? unsteadiness(machine, key) : undefined);
}

/** Why the pod fails its own probe. A pod without a probe cannot fail it. */
export async function probe(
  { files, network, signal }: Machine,
  key: string,
  kind: ProbeKind = 'ready',
): Promise<PodFailure | undefined> {
  const manifest = renderedManifest(files, key);
  if (manifest === undefined) return { reason: 'the host has no manifest for it' };
  // A query often holds a token, and a path may hold one that the manifest gives away.
  const shown = (url: string): string => {
    rememberPodSecrets(files);
    return redactQuoted(url).replace(/[?#].*/s, '');
  };
  for (const url of probeUrls(parsePod(manifest), kind)) {
    try {
      const answer = await network.request({ url, tls: 'unverified', signal, timeout: probeTimeout });
      const { status, body } = answer;
      const checks = isOwnPod(key) ? failingChecks(body) : '';
      if (status >= 400) return { reason: `${shown(url)} answers ${status}${checks}`, answer };
    } catch (error) {
      return { reason: `${shown(url)}: ${errorMessage(error)}`, isUnproven: ranOutOfTime(error) };
    }
  }
  return undefined;
}

async function unsteadiness(machine: Machine, key: string): Promise<PodFailure | undefined> {
  const [latest] = await logsOf(machine, key);
  if (!latest) return { reason: 'the kubelet has not started it' };
  const age = ageOfContainer(machine, latest);
  if (age === undefined) return { reason: 'it is not running' };
  const needed = latest.restarts > 0 ? steadyAfter.restart : steadyAfter.firstStart;
  return age < needed ? { reason: 'it has only just started', isUnproven: true } : undefined;
}

/** The pod's UID tells its process from that of another pod with the same program, such as a DaemonSet's. */
function ageOfContainer({ files }: Machine, { podUid }: ContainerLog): number | undefined {
  return ageOfProcessMounting(files, `/pods/${podUid}/containers/`);
}

/** The pod's container logs, newest first. */
export async function logsOf(machine: Machine, key: string): Promise<ContainerLog[]> {
  const pod = parsePod(renderedManifest(machine.files, key));
  return pod ? containerLogs(machine.files, pod.metadata.name, await nodeName(machine)) : [];
}

export async function crashLoop(machine: Machine, key: string): Promise<Diagnosis | undefined> {
  const { files } = machine;
  const logs = await logsOf(machine, key);
  const [latest] = logs;
  // A reboot counts as a restart too, so one restart of a program that is running is no loop.
  if (!latest || latest.restarts < (isRunning(files, key) ? 2 : 1)) return undefined;
  await machine.host.rememberSecrets(machine);
  const exit = explainExit(files, key, logs);
  // A container that could not be started leaves an empty log.
  const cause = exit ?? (await whyNotStarted(machine, key));
  return (
    cause ?? diagnose('static-pod-crashing', `${key} keeps exiting (restarts: ${latest.restarts}). Its log is empty.`)
  );
}

/** Why the pod's program is not running: the kubelet is down, cannot start it, or it keeps exiting. */
export async function whyNotRunning(machine: Machine, key: string): Promise<Diagnosis | undefined> {
  const [latest] = await logsOf(machine, key);
  const isUp = latest && ageOfContainer(machine, latest) !== undefined;
  const obstacle = isUp ? undefined : await whyNotStarted(machine, key);
  return obstacle ?? crashLoop(machine, key);
}

/** For a pod with no probe, which shows its health only by staying up. */
export async function whyUnsteady(machine: Machine, key: string): Promise<Diagnosis | undefined> {
  const [latest] = await logsOf(machine, key);
  if (!latest) return whyNotStarted(machine, key);
  const age = ageOfContainer(machine, latest);
  const isSteady = age !== undefined && (age >= steadyAfter.restart || latest.restarts < 3);
  return latest.restarts === 0 || isSteady ? undefined : whyNotRunning(machine, key);
}

/** By the API server's failing checks. Most of the others fail with etcd, so it comes first. */
const checkCures: [RegExp, string][] = [
  [/^\[-\]etcd/m, 'The API server cannot use etcd. Check that etcd has a quorum, and that this machine reaches it.'],
  [
    /^\[-\]kms-provider/m,
    'The API server cannot reach its KMS plugin. Get the plugin running on this Node, at the socket that the encryption config names.',
  ],
];

async function causeInItsStarts(machine: Machine, key: string, failure: PodFailure): Promise<Diagnosis | undefined> {
  const [latest] = await logsOf(machine, key);
  const age = (latest && ageOfContainer(machine, latest)) ?? 0;
  // A late answer from a program that has long been up has nothing to do with its earlier exits.
  if (failure.isUnproven && age > longestDoomedStart) return undefined;
  return failure.answer ? crashLoop(machine, key) : whyNotRunning(machine, key);
}

export async function explainUnhealthy(machine: Machine, key: string, failure: PodFailure): Promise<Diagnosis> {
  const { reason, answer } = failure;
  const pod = parsePod(renderedManifest(machine.files, key));
  const seen = `${key} is not healthy: ${reason}.`;
  // The kubelet kills a pod that fails its probe, so such a pod's restarts are not the cause.
  const byFlags = answer ? whyProbeRefused(key, pod, answer, seen) : whyProbeMisses(pod, seen);
  const cause = byFlags ?? (await causeInItsStarts(machine, key, failure));
  if (cause) return cause;
  const errors = await machine.kubelet.errors(machine, `${key}-`);
  const [, cure] = checkCures.find(([pattern]) => pattern.test(answer?.body ?? '')) ?? [];
  return diagnose('static-pod-unhealthy', [seen, ...errors].join('\n'), cure ? { cure } : {});
}
