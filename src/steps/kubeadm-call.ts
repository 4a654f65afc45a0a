import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { advertiseAddress } from '../checks/address.ts';
import { checkEndpoint, checkJoinToken } from '../checks/cluster-access.ts';
import { initConfigOf, joinConfigOf, kubeadmConfigOf, nodeName } from '../checks/machine.ts';
import { readNewToken } from '../checks/new-token.ts';
import { BlockedError } from '../diagnoses/diagnosis.ts';
import { initConfig, joinConfig } from '../kubeadm/config.ts';
import type { KubeadmCall } from '../kubeadm/kubeadm.ts';
import { kubeconfigPath, readKubeconfig } from '../kubeadm/outputs.ts';
import { bareHost } from '../system/network.ts';
import { childAbort } from '../system/poll.ts';
import { bypassingProxy } from '../system/proxy.ts';
import type { Context } from './context.ts';

export type PhaseOptions = {
  /** The phase would copy admin.conf into the kubelet's kubeconfig, so it must use the token. */
  byToken?: boolean;
  /** The phase writes pods. They get the proxy, so it is kept; the cluster and these hosts go around it. */
  podsBypassing?: string[];
};

const randomWord = (length: number): string => Array.from({ length }, () => randomInt(36).toString(36)).join('');
const generatedToken = `${randomWord(6)}.${randomWord(16)}`;

/** The token that the first node makes for its own kubelet. After a restart it is the one that the kubelet was given. */
export async function initToken(context: Context): Promise<string> {
  return initConfigOf(context)?.token ?? (await context.host.kubernetes(context))['bootstrap-token'] ?? generatedToken;
}

function usesToken({ byToken }: PhaseOptions): boolean {
  return byToken || !readKubeconfig('admin');
}

export async function kubeadmCall(context: Context, options: PhaseOptions = {}): Promise<KubeadmCall> {
  const { signal, log, userData } = context;
  const { documents = [], endpoint } = kubeadmConfigOf(context) ?? {};
  const address = userData.role === 'WorkerJoin' ? undefined : advertiseAddress(context);
  const identity = { name: await nodeName(context), address };
  const credential = usesToken(options) ? { newToken: readNewToken() } : { kubeconfig: kubeconfigPath('admin') };
  const servers = [endpoint && `https://${endpoint}`, readKubeconfig('admin')?.server];
  const cluster = [...servers.map((url) => url && bareHost(url)), address].filter((host) => host !== undefined);
  return {
    signal,
    log,
    documents: initConfigOf(context)
      ? initConfig(documents, identity, await initToken(context))
      : joinConfig(documents, identity, credential),
    env: options.podsBypassing && bypassingProxy([...cluster, ...options.podsBypassing]),
  };
}

/**
 * Runs kubeadm against the cluster. It would retry a dead endpoint or a bad token in silence for minutes, so those are
 * watched for beside it, and reported as a block that costs no attempt.
 */
export async function withCluster(
  context: Context,
  options: PhaseOptions,
  run: (call: KubeadmCall) => Promise<unknown>,
): Promise<void> {
  const join = joinConfigOf(context);
  const phase = childAbort(context.signal);
  const byToken = join && usesToken(options);
  const watching = { ...context, signal: phase.signal };
  const checkCluster = () => (byToken ? checkJoinToken(watching, join) : checkEndpoint(watching));
  const watch = async (): Promise<never> => {
    for (;;) {
      await checkCluster();
      await sleep(1000, undefined, { signal: phase.signal });
    }
  };
  try {
    const call = await kubeadmCall(context, options);
    watch().catch(phase.abort);
    await run({ ...call, signal: phase.signal });
  } catch (error) {
    if (phase.signal.reason instanceof BlockedError) throw phase.signal.reason;
    if (!phase.signal.aborted) await checkCluster();
    throw error;
  } finally {
    phase.abort();
  }
}

export function clusterPhase(context: Context, args: string[], options: PhaseOptions = {}): Promise<void> {
  return withCluster(context, options, (call) => context.kubeadm.run(args, call));
}

/** An init phase that only writes files. */
export async function localPhase(context: Context, args: string[], options: PhaseOptions = {}): Promise<void> {
  await context.kubeadm.run(['init', 'phase', ...args], await kubeadmCall(context, options));
}
