import { setTimeout as sleep } from 'node:timers/promises';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { shellWord } from '../../diagnoses/shell.ts';
import { errorMessage } from '../../system/errors.ts';
import { formatDuration } from '../../system/units.ts';
import type { ClusterNode } from '../reach/objects.ts';
import {
  type HostContainer,
  idleCommand,
  type RunStatus,
  readHostContainer,
  readRunStatus,
  setArguments,
  setHostContainer,
} from '../reach/pod/host-container.ts';
import { assertImageFits } from '../reach/pod/image.ts';
import type { PodPlan } from '../reach/pod/manifest.ts';
import { type NodePod, type PodAccess, withPod } from '../reach/pod/node-pod.ts';

export type Rescue = PodAccess & {
  node: ClusterNode;
  image: string;
  /** How long the run is followed. */
  timeout: number;
  /** Takes something that has been found or done. */
  tell(news: string): void;
  onStatus(status: RunStatus): void;
};

export type RescueOutcome = {
  /** `unfinished` means that the run goes on, but is no longer followed. */
  outcome: 'succeeded' | 'already-finished' | 'failed' | 'unfinished';
  previous: HostContainer;
  status: RunStatus;
};

const pollInterval = 1000;
/** A run may restart the kubelet, and a new API server may take the endpoint. Both cut the pod off for a while. */
const longestSilence = 3 * 60_000;
const spareLifetime = 5 * 60_000;

/** Ctrl-C must not cut short a change of the settings. */
const uninterrupted = new AbortController().signal;

export function rescuePod({ node, image, timeout, startTimeout }: Rescue): PodPlan {
  return { node, image, command: idleCommand, lifetime: 2 * startTimeout + timeout + spareLifetime };
}

/** The pod runs the image itself. That proves the image before the node is changed, and outlives the host container. */
export function rescueNode(rescue: Rescue): Promise<RescueOutcome> {
  const { node, image, tell } = rescue;
  return withPod(rescue, rescuePod(rescue), 'Running', async (pod) => {
    rescue.progress('checking the image');
    tell(`The image has bootstrapctl and kubeadm ${await assertImageFits(pod, image, node)}.`);
    const [previous, before] = await Promise.all([readHostContainer(pod), readRunStatus(pod)]);
    if (before?.state === 'succeeded') return { outcome: 'already-finished', previous, status: before };
    tell(`The container was ${previous.enabled ? 'enabled' : 'disabled'}, with the source ${previous.source}`);

    rescue.signal.throwIfAborted();
    const readNewRun: ReadNewRun = async (signal) => {
      const status = await readRunStatus(pod, signal);
      return status?.startedAt === before?.startedAt ? undefined : status;
    };
    const first = await switchImage(rescue, pod, readNewRun).catch(async (error: unknown) => {
      const started = await putBackUnlessStarted(rescue, pod, readNewRun, previous);
      if (!started) throw error;
      return started;
    });
    tell('The run has started.');
    const status = await follow(rescue, pod, first);
    const outcome = status.state === 'succeeded' || status.state === 'failed' ? status.state : 'unfinished';
    return { outcome, previous, status };
  });
}

/** Undefined until the node has a run that began after the switch. */
type ReadNewRun = (signal: AbortSignal) => Promise<RunStatus | undefined>;

async function switchImage(rescue: Rescue, pod: NodePod, readNewRun: ReadNewRun): Promise<RunStatus> {
  const { image, signal, startTimeout } = rescue;
  await setHostContainer(pod, { source: image, enabled: true }, uninterrupted);
  rescue.tell('The container is switched to the image, and enabled.');
  rescue.progress('waiting for the host to pull and start the image');
  const deadline = performance.now() + startTimeout;
  while (performance.now() < deadline) {
    await sleep(pollInterval, undefined, { signal });
    const status = await readNewRun(signal).catch(() => undefined);
    if (status) return status;
  }
  const seen = `No run had started ${formatDuration(startTimeout)} after the container was switched to ${image}.`;
  throw new DiagnosedError(diagnose('rescue-not-started', seen));
}

/** Only a fresh look that shows no run allows the old source back, because writing it would stop a run. */
async function putBackUnlessStarted(
  { tell, warn }: Rescue,
  pod: NodePod,
  readNewRun: ReadNewRun,
  previous: HostContainer,
): Promise<RunStatus | undefined> {
  try {
    const status = await readNewRun(uninterrupted);
    if (status) return status;
    await setHostContainer(pod, previous, uninterrupted);
    tell('No run has started, so the old source is back.');
  } catch (failure) {
    const command = `apiclient ${setArguments(previous).map(shellWord).join(' ')}`;
    warn(`The old source was not put back: ${errorMessage(failure)}\nIf no run starts, type on the node:`, command);
  }
  return undefined;
}

/** Returns the last status that was seen. A blocked run is followed too, since it goes on once its cause is cured. */
async function follow(rescue: Rescue, pod: NodePod, first: RunStatus): Promise<RunStatus> {
  const { signal, timeout } = rescue;
  const deadline = performance.now() + timeout;
  // For its first moment, a new run's state still shows how the run before it ended.
  let status: RunStatus = first.state === 'failed' ? { ...first, state: 'running', diagnosis: undefined } : first;
  let lastHeard = performance.now();
  rescue.onStatus(status);
  while (status.state !== 'succeeded' && status.state !== 'failed' && performance.now() < deadline) {
    try {
      await sleep(pollInterval, undefined, { signal });
      status = (await readRunStatus(pod)) ?? status;
      lastHeard = performance.now();
      rescue.onStatus(status);
    } catch (error) {
      if (signal.aborted) break;
      rescue.progress('the node does not answer; asking again');
      if (performance.now() - lastHeard < longestSilence) continue;
      rescue.warn(`The node has not answered for ${formatDuration(longestSilence)}: ${errorMessage(error)}`);
      break;
    }
  }
  return status;
}
