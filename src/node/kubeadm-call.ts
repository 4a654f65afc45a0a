import { setTimeout as sleep } from 'node:timers/promises';
import { BlockedError } from '../diagnoses/diagnosis.ts';
import { initConfig, joinConfig } from '../kubeadm/config.ts';
import type { KubeadmCall } from '../kubeadm/kubeadm.ts';
import { kubeconfigPath, readKubeconfig } from '../kubeadm/outputs.ts';
import { assertReady } from '../kubernetes/api.ts';
import { refusalIn } from '../kubernetes/failures.ts';
import { CommandError } from '../system/command.ts';
import { bareHost } from '../system/network/addresses.ts';
import { bypassingProxy, withoutProxy } from '../system/network/proxy.ts';
import { childAbort } from '../system/poll.ts';
import { provenTokenApi, requireApi } from './credentials/api.ts';
import { randomToken, readNewToken } from './credentials/new-token.ts';
import { type Machine, nodeName, type Writers } from './machine.ts';
import { requireAddress } from './profile.ts';

export type PhaseOptions = {
  /** Given admin.conf, the phase would copy it into the kubelet's kubeconfig. So it must use the token. */
  byToken?: boolean;
  /** The phase writes pods, which need the proxy variables. The cluster and these hosts are added to NO_PROXY. */
  podsBypassing?: string[];
};

const watchEvery = 1000;
/** kubeadm rides out a short outage by itself, and stopping it would leave its phase half done. */
const outage = { duration: 5000, failures: 3 };

const generatedToken = randomToken();

/** The token that the first node makes for its own kubelet. After a restart it is the one that the kubelet was given. */
export async function initToken(machine: Machine): Promise<string> {
  return machine.profile.init?.token ?? (await machine.host.kubernetes(machine))['bootstrap-token'] ?? generatedToken;
}

function usesToken({ files }: Machine, { byToken }: PhaseOptions): boolean {
  return byToken || !readKubeconfig(files, 'admin');
}

export async function kubeadmCall(machine: Machine, options: PhaseOptions = {}): Promise<KubeadmCall> {
  const { files, env, profile, signal, log } = machine;
  const { documents = [], endpoint } = profile.kubeadm ?? {};
  const address = profile.kind === 'worker' ? undefined : requireAddress(profile);
  const identity = { name: await nodeName(machine), address };
  const byToken = usesToken(machine, options);
  const credential = byToken ? { newToken: readNewToken(files) } : { kubeconfig: kubeconfigPath('admin') };
  const servers = [endpoint && `https://${endpoint}`, readKubeconfig(files, 'admin')?.server];
  const cluster = [...servers.map((url) => url && bareHost(url)), address].filter((host) => host !== undefined);
  return {
    signal,
    log,
    documents: profile.init
      ? initConfig(documents, identity, await initToken(machine))
      : joinConfig(documents, identity, credential),
    env: options.podsBypassing ? bypassingProxy([...cluster, ...options.podsBypassing], env) : withoutProxy(env),
  };
}

/**
 * Runs kubeadm against the cluster. kubeadm would retry a dead endpoint or a bad token in silence for minutes, so we
 * watch for those beside it. They, and a request that the cluster refuses, are a block, which costs no attempt.
 */
export async function withCluster(
  machine: Machine,
  options: PhaseOptions,
  run: (call: KubeadmCall) => Promise<unknown>,
): Promise<void> {
  const { join } = machine.profile;
  const phase = childAbort(machine.signal);
  const watching = { ...machine, signal: phase.signal };
  const byToken = join && usesToken(machine, options);
  const checkCluster = async (): Promise<unknown> =>
    byToken ? provenTokenApi(watching, join) : assertReady(await requireApi(watching));
  try {
    const call = await kubeadmCall(machine, options);
    watchForOutage(checkCluster, phase.signal).catch(phase.abort);
    await run({ ...call, signal: phase.signal });
  } catch (error) {
    if (phase.signal.reason instanceof BlockedError) throw phase.signal.reason;
    if (phase.signal.aborted) throw error;
    await checkCluster();
    const refusal = error instanceof CommandError && refusalIn(error.message);
    throw refusal ? new BlockedError(refusal, { cause: error }) : error;
  } finally {
    phase.abort();
  }
}

/** Rejects with the check's BlockedError once the check has kept failing. */
async function watchForOutage(check: () => Promise<unknown>, signal: AbortSignal): Promise<never> {
  let failures = 0;
  let lastFine = performance.now();
  for (;;) {
    try {
      await check();
      failures = 0;
      lastFine = performance.now();
    } catch (error) {
      const hasLasted = ++failures >= outage.failures && performance.now() - lastFine >= outage.duration;
      if (hasLasted && error instanceof BlockedError) throw error;
    }
    await sleep(watchEvery, undefined, { signal });
  }
}

export function clusterPhase(
  machine: Machine,
  { kubeadm }: Writers,
  args: string[],
  options: PhaseOptions = {},
): Promise<void> {
  return withCluster(machine, options, (call) => kubeadm.run(args, call));
}

/** An init phase that only writes files. */
export async function localPhase(
  machine: Machine,
  { kubeadm }: Writers,
  args: string[],
  options: PhaseOptions = {},
): Promise<void> {
  await kubeadm.run(['init', 'phase', ...args], await kubeadmCall(machine, options));
}
