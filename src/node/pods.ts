import { type ContainerLog, containerLogs, lastLines } from '../bottlerocket/pod-logs.ts';
import { renderedManifest } from '../bottlerocket/static-pods.ts';
import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { failingChecks } from '../kubernetes/api.ts';
import { type ProbeKind, parsePod, probeUrls } from '../kubernetes/manifest.ts';
import { errorMessage, ranOutOfTime } from '../system/errors.ts';
import { ageOfProcessMounting, isRunning } from '../system/processes.ts';
import type { Machine } from './machine.ts';
import { nodeName } from './profile.ts';

export const kubeVip = 'kube-vip';

/** `isUnproven` means that the pod may be well: it answered late, as on a busy machine, or has only just started. */
export type PodFailure = { reason: string; isUnproven?: boolean };

const probeTimeout = 2500;
/** kube-vip has no probe. It exits at once if it cannot start, so having stayed up this long stands in for one. */
const steadyAfter = { firstStart: 2000, restart: 10_000 };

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
  for (const url of probeUrls(parsePod(manifest), kind)) {
    try {
      const { status, body } = await network.request({ url, tls: 'unverified', signal, timeout: probeTimeout });
      if (status >= 400) return { reason: `${url} answers ${status}${failingChecks(body)}` };
    } catch (error) {
      return { reason: `${url}: ${errorMessage(error)}`, isUnproven: ranOutOfTime(error) };
    }
  }
  return undefined;
}

async function unsteadiness(machine: Machine, key: string): Promise<PodFailure | undefined> {
  const [latest] = await logsOf(machine, key);
  if (!latest) return { reason: 'the kubelet has not started it' };
  // The pod's UID tells its process from that of another kube-vip, such as a DaemonSet's.
  const age = ageOfProcessMounting(machine.files, `/pods/${latest.podUid}/containers/`);
  if (age === undefined) return { reason: 'it is not running' };
  const needed = latest.restarts > 0 ? steadyAfter.restart : steadyAfter.firstStart;
  return age < needed ? { reason: 'it has only just started', isUnproven: true } : undefined;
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
  const tails = logs.map((log) => lastLines(files, log, 5));
  const lines = tails.find((tail) => tail.length > 0) ?? ['(its log is empty)'];
  const seen = `${key} keeps exiting (restarts: ${latest.restarts}). Its log ends:`;
  return diagnose('static-pod-crashing', [seen, ...lines.map((line) => line.slice(0, 400))].join('\n'));
}

export async function explainUnhealthy(machine: Machine, key: string, { reason }: PodFailure): Promise<Diagnosis> {
  const crash = await crashLoop(machine, key);
  if (crash) return crash;
  const errors = await machine.kubelet.errors(machine, `${key}-`);
  return diagnose('static-pod-unhealthy', [`${key} is not healthy: ${reason}.`, ...errors].join('\n'));
}
