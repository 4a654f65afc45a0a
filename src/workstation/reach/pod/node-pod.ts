import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { DiagnosedError, type Diagnosis, diagnose } from '../../../diagnoses/diagnosis.ts';
import { errorMessage } from '../../../system/errors.ts';
import { abortAfter } from '../../../system/poll.ts';
import { formatDuration } from '../../../system/units.ts';
import type { ApiClient, ApiRequest } from '../api/client.ts';
import { type ExecOptions, execInPod, type Outcome } from '../api/exec.ts';
import { refusalOf } from '../failures.ts';
import { type MachineAccess, mayPass, patiently, type Shell, uninterrupted } from '../machine/shell.ts';
import { systemPath } from '../objects.ts';
import { listPods } from './list.ts';
import { type PodPlan, podLabel, podManifest } from './manifest.ts';

/** `purpose` is the command for which the pod is started. */
export type PodAccess = MachineAccess & { api: ApiClient; purpose: string };

export type NodePod = Omit<Shell, 'stream'> & {
  stream(command: string[], streams: Partial<ExecOptions>): Promise<Outcome>;
  log(): Promise<string>;
};

const callTimeout = 20_000;
const kubeletPatience = 30_000;
const pollInterval = 250;

/** Runs one call with a limit on its time. */
export function limited<T>(parent: AbortSignal, call: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const seen = `A request got no answer within ${formatDuration(callTimeout)}.`;
  const { signal, abort } = abortAfter(callTimeout, parent, new DiagnosedError(diagnose('cluster-unreachable', seen)));
  return call(signal).finally(() => abort());
}

/** `path` goes on from the pods of kube-system. A status in `harmless` counts as success. */
async function request(api: ApiClient, { path, ...rest }: ApiRequest, ...harmless: number[]): Promise<string> {
  const deadline = performance.now() + callTimeout;
  const send = (signal: AbortSignal) => api.request({ ...rest, path: `${systemPath}/pods${path}`, signal, deadline });
  const response = await limited(rest.signal, send);
  if (response.status >= 300 && !harmless.includes(response.status)) throw refusalOf(response);
  return response.body;
}

/** Our pod is critical, so a kubelet that is at its limit of pods would evict a workload for it, and ask no budget. */
async function assertRoom(access: PodAccess, { node }: PodPlan): Promise<void> {
  const { name } = node.metadata;
  const limit = node.status.allocatable?.pods;
  if (limit === undefined) return;
  const fieldSelector = `spec.nodeName=${name},status.phase!=Succeeded,status.phase!=Failed`;
  const list = (signal: AbortSignal) => listPods({ ...access, signal }, '/api/v1', { fieldSelector }, z.unknown());
  const pods = await patiently(access, () => limited(access.signal, list));
  if (pods.length < limit) return;
  const seen = `${name} is at its limit of ${limit} pods, and its kubelet would evict one to make room for ours.`;
  throw new DiagnosedError(diagnose('pod-not-started', seen, { cure: 'Move a pod off the node, or use SSH.' }));
}

/** Throws unless the API server and the node would take the pod. Nothing is stored. */
export async function assertAdmitted(access: PodAccess, plan: PodPlan): Promise<void> {
  const { api, signal, purpose } = access;
  await assertRoom(access, plan);
  await request(api, { path: '?dryRun=All', body: podManifest(plan, purpose), signal });
}

/** Starts a pod on the node, lends it to `use` once it has reached the phase, and deletes it whatever happens. */
export async function withPod<T>(
  access: PodAccess,
  plan: PodPlan,
  phase: 'Running' | 'Succeeded',
  use: (pod: NodePod) => Promise<T>,
): Promise<T> {
  const { api, signal } = access;
  const manifest = podManifest(plan, access.purpose);
  const { name } = manifest.metadata;
  const get = (path: string): Promise<string> => patiently(access, () => request(api, { path, signal }));
  let mayExist = false;
  const create = async (): Promise<void> => {
    try {
      // Ctrl-C must not cut this short, or the pod could appear after its deletion. A 409 follows a lost answer.
      await request(api, { path: '', body: manifest, signal: uninterrupted }, 409);
      mayExist = true;
    } catch (error) {
      mayExist ||= mayPass(error);
      throw error;
    }
  };

  signal.throwIfAborted();
  access.progress(`starting a pod on ${plan.node.metadata.name}`);
  // The node may have filled up while the operator read the plan.
  await assertRoom(access, plan);
  try {
    await patiently(access, create);
    await awaitPhase(access, plan, phase, async () => podStatusSchema.parse(JSON.parse(await get(`/${name}`))).status);
    return await use({
      nodeName: plan.node.metadata.name,
      ask: (command, own = signal) => limited(own, (limit) => execInPod(api, name, command, { signal: limit })),
      stream: (command, streams) => {
        return execInPod(api, name, command, { staysOpen: Boolean(streams.stdin), signal, ...streams });
      },
      log: () => get(`/${name}/log`),
    });
  } finally {
    if (mayExist) await remove(access, name);
  }
}

/** Without a grace period, the pod leaves the API even if its kubelet is down. */
async function remove({ api, warn }: PodAccess, name: string): Promise<void> {
  try {
    await request(api, { path: `/${name}?gracePeriodSeconds=0`, method: 'DELETE', signal: uninterrupted }, 404);
  } catch (error) {
    const cleanUp = `kubectl -n kube-system delete pods -l ${podLabel.key}=${podLabel.value}`;
    warn(`The pod ${name} could not be deleted: ${errorMessage(error)}\nDelete it with:`, cleanUp);
  }
}

async function awaitPhase(
  { signal, startTimeout }: PodAccess,
  { node, image }: PodPlan,
  phase: string,
  readStatus: () => Promise<PodStatus>,
): Promise<void> {
  const began = performance.now();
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
