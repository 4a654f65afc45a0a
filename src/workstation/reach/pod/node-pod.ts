import { setTimeout as sleep } from 'node:timers/promises';
import { execaSync } from 'execa';
import * as z from 'zod';
import { DiagnosedError, type Diagnosis, diagnose } from '../../../diagnoses/diagnosis.ts';
import { errorMessage } from '../../../system/errors.ts';
import { formatDuration } from '../../../system/units.ts';
import { type CallOptions, execInPod, type Kubectl, type Outcome, runKubectl } from '../kubectl.ts';
import { systemPath } from '../objects.ts';
import { type PodPlan, podLabel, podManifest } from './manifest.ts';

/** What every step of a remote command is given. `signal` aborts on Ctrl-C. */
export type PodAccess = {
  kubectl: Kubectl;
  signal: AbortSignal;
  /** How long an image may take to be pulled and started. */
  startTimeout: number;
  /** Takes what is being waited for. */
  progress(activity: string): void;
  /** Takes something that the user must see, whatever the outcome, and perhaps a command to type. */
  warn(message: string, command?: string): void;
};

export type NodePod = {
  nodeName: string;
  /** Runs a command that answers soon. */
  ask(command: string[], signal?: AbortSignal): Promise<Outcome>;
  /** Runs a command for as long as it takes. */
  stream(command: string[], streams: Omit<CallOptions, 'signal'>): Promise<Outcome>;
  log(): Promise<string>;
};

const callTimeout = 30_000;
const kubeletPatience = 30_000;
const pollInterval = 500;

/** A pod is deleted without a grace period, so that it leaves the API even if its kubelet is down. */
const deletion = ['delete', 'pods', '--namespace=kube-system', '--ignore-not-found', '--force', '--wait=false'];

/** Runs one call with a limit on its time. */
async function limited<T>(signal: AbortSignal | undefined, call: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const limit = AbortSignal.timeout(callTimeout);
  try {
    return await call(signal ? AbortSignal.any([signal, limit]) : limit);
  } catch (cause) {
    if (!limit.aborted) throw cause;
    const seen = `A request got no answer within ${formatDuration(callTimeout)}.`;
    throw new DiagnosedError(diagnose('cluster-unreachable', seen), { cause });
  }
}

function create(kubectl: Kubectl, manifest: object, query = ''): Promise<string> {
  const args = ['create', `--raw=${systemPath}/pods${query}`, '--filename=-'];
  // Ctrl-C does not cut this short: the pod could then appear after its deletion.
  return limited(undefined, (signal) => runKubectl(kubectl, args, { signal, input: JSON.stringify(manifest) }));
}

/** Throws unless the API server would take the pod. Nothing is stored. */
export async function assertAdmitted(kubectl: Kubectl, plan: PodPlan): Promise<void> {
  await create(kubectl, podManifest(plan), '?dryRun=All');
}

/** Starts a pod on the node, lends it to `use` once it has reached the phase, and deletes it whatever happens. */
export async function withPod<T>(
  access: PodAccess,
  plan: PodPlan,
  phase: 'Running' | 'Succeeded',
  use: (pod: NodePod) => Promise<T>,
): Promise<T> {
  const { kubectl, signal } = access;
  const manifest = podManifest(plan);
  const { name } = manifest.metadata;
  const get = (path: string): Promise<string> =>
    limited(signal, (limit) => runKubectl(kubectl, ['get', `--raw=${systemPath}/pods/${path}`], { signal: limit }));
  // A crash would skip the `finally` below.
  const deleteAtExit = (): void =>
    void execaSync('kubectl', [...kubectl.flags, ...deletion, name], { reject: false, timeout: callTimeout });

  signal.throwIfAborted();
  process.on('exit', deleteAtExit);
  let wasRefused = false;
  try {
    await create(kubectl, manifest).catch((error: unknown) => {
      wasRefused = error instanceof DiagnosedError && error.diagnosis.id === 'too-few-rights';
      throw error;
    });
    await awaitPhase(access, plan, phase, async () => podStatusSchema.parse(JSON.parse(await get(name))).status);
    return await use({
      nodeName: plan.node.metadata.name,
      ask: (command, own = signal) => limited(own, (limit) => execInPod(kubectl, name, command, { signal: limit })),
      stream: (command, streams) => execInPod(kubectl, name, command, { ...streams, signal }),
      log: () => get(`${name}/log`),
    });
  } finally {
    if (!wasRefused) await remove(access, name);
    process.off('exit', deleteAtExit);
  }
}

async function remove({ kubectl, warn }: PodAccess, name: string): Promise<void> {
  await limited(undefined, (signal) => runKubectl(kubectl, [...deletion, name], { signal })).catch((error: unknown) => {
    const cleanUp = `kubectl -n kube-system delete pods -l ${podLabel.key}=${podLabel.value}`;
    warn(`The pod ${name} could not be deleted: ${errorMessage(error)}\nDelete it with:`, cleanUp);
  });
}

async function awaitPhase(
  { signal, startTimeout, progress }: PodAccess,
  { node, image }: PodPlan,
  phase: string,
  readStatus: () => Promise<PodStatus>,
): Promise<void> {
  const began = performance.now();
  progress(`starting a pod on ${node.metadata.name}`);
  for (;;) {
    const status = await readStatus();
    if (status.phase === phase) return;
    const failure = podFailure(status, image);
    if (failure) throw new DiagnosedError(failure);

    const waited = performance.now() - began;
    if (!status.startTime && waited > kubeletPatience) {
      const seen = `The kubelet of ${node.metadata.name} has not taken the pod on in ${formatDuration(kubeletPatience)}.`;
      throw new DiagnosedError(diagnose('node-unreachable', seen));
    }
    if (waited > startTimeout) {
      const seen = `The pod with ${image} is still ${status.phase} after ${formatDuration(startTimeout)}.`;
      throw new DiagnosedError(diagnose('pod-not-started', seen));
    }
    await sleep(Math.max(pollInterval, waited / 20), undefined, { signal });
  }
}

const reasoned = z.object({ reason: z.string().default(''), message: z.string().default('') });
const state = z.object({ waiting: reasoned.optional(), terminated: reasoned.optional() });

const podStatusSchema = z.object({
  status: reasoned.extend({
    phase: z.string().default('Pending'),
    /** The kubelet sets this when it takes the pod on. */
    startTime: z.string().optional(),
    containerStatuses: z.array(z.object({ state })).default([]),
  }),
});

type PodStatus = z.infer<typeof podStatusSchema>['status'];

/** Why the pod will never run, if its status shows that. */
function podFailure(status: PodStatus, image: string): Diagnosis | undefined {
  const { waiting, terminated } = status.containerStatuses[0]?.state ?? {};
  const { reason, message } = waiting ?? terminated ?? status;
  if (/Image/.test(reason)) return diagnose('image-unusable', `The node cannot pull ${image}: ${message}`);
  if (/exec: \W*bootstrapctl\W* .*not found/.test(message)) {
    return diagnose('image-unusable', `${image} does not have bootstrapctl.`);
  }
  const hasFailed = status.phase === 'Failed' || /Error$/.test(reason);
  if (!hasFailed) return undefined;
  return diagnose('pod-not-started', `The pod failed on the node: ${reason}. ${message}`.trim());
}
