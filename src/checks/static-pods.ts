import { kubeletErrors } from '../bottlerocket/kubelet.ts';
import { hostPaths } from '../bottlerocket/paths.ts';
import { containerLogs, lastLines } from '../bottlerocket/pod-logs.ts';
import { renderedManifest } from '../bottlerocket/static-pods.ts';
import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { parsePod, probeUrls } from '../kubernetes/manifest.ts';
import { errorMessage } from '../system/errors.ts';
import { listFolder } from '../system/files.ts';
import { request } from '../system/http.ts';
import { isRunning } from '../system/processes.ts';
import { type Finding, fine, found, type Machine, nodeName, skipped } from './machine.ts';

const probeTimeout = 2500;

/** Why the pod under this key fails its own probe. A pod without one cannot fail it. */
export async function probeFailure(key: string, signal: AbortSignal): Promise<string | undefined> {
  const manifest = renderedManifest(key);
  if (manifest === undefined) return 'the host has no manifest for it';
  const pod = parsePod(manifest);
  for (const url of pod ? probeUrls(pod) : []) {
    const failure = await request({ url, tls: 'unverified', signal, timeout: probeTimeout }).then(
      ({ status }) => (status < 400 ? undefined : `${url} answers ${status}`),
      (error: unknown) => `${url}: ${errorMessage(error)}`,
    );
    if (failure) return failure;
  }
  return undefined;
}

export async function crashLoop(machine: Machine, key: string): Promise<Diagnosis | undefined> {
  const pod = parsePod(renderedManifest(key));
  const logs = pod ? containerLogs(pod.metadata.name, await nodeName(machine)) : [];
  const [latest] = logs;
  // A reboot counts as a restart too, so one restart of a program that is running is no loop.
  if (!latest || latest.restarts < (isRunning(key) ? 2 : 1)) return undefined;
  const lines = logs.map((log) => lastLines(log, 5)).find((tail) => tail.length > 0) ?? ['(its log is empty)'];
  const seen = `${key} keeps exiting (restarts: ${latest.restarts}). Its log ends:`;
  return diagnose('static-pod-crashing', [seen, ...lines.map((line) => line.slice(0, 400))].join('\n'));
}

export async function explainUnhealthy(machine: Machine, key: string, failure: string): Promise<Diagnosis> {
  const crash = await crashLoop(machine, key);
  if (crash) return crash;
  const errors = await kubeletErrors(machine, `${key}-`);
  return diagnose('static-pod-unhealthy', [`${key} is not healthy: ${failure}.`, ...errors].join('\n'));
}

export async function checkStaticPods(machine: Machine, keys = listFolder(hostPaths.staticPods)): Promise<Finding> {
  if (keys.length === 0) return skipped('The host has none.');
  const name = await nodeName(machine);
  const results = await Promise.all(
    keys.map(async (key): Promise<Finding> => {
      const failure = await probeFailure(key, machine.signal);
      if (failure) return found(await explainUnhealthy(machine, key, failure));
      const pod = parsePod(renderedManifest(key));
      if (pod && probeUrls(pod).length > 0) return fine(`${key} is healthy`);
      const started = pod && containerLogs(pod.metadata.name, name).length > 0;
      return fine(`${pod?.metadata.name ?? key} has ${started ? 'started' : 'not started'} (no probe)`);
    }),
  );
  return results.find(({ problem }) => problem) ?? fine(`${results.map(({ evidence }) => evidence).join(', ')}.`);
}
