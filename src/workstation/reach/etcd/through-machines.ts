import { DiagnosedError } from '../../../diagnoses/diagnosis.ts';
import { SlowAnswerError } from '../../../system/errors.ts';
import { childAbort, startDeadline } from '../../../system/poll.ts';
import { formatDuration } from '../../../system/units.ts';
import { type ClusterNode, podFlag, type StaticPod } from '../objects.ts';
import { bootstrapImageOn } from '../pod/node-command.ts';
import { type PodAccess, withPod } from '../pod/node-pod.ts';
import { type SshAccess, type SshTarget, withSsh } from '../ssh/connect.ts';
import { type ClientFiles, throughRelay } from './relay.ts';
import type { Route, RouteLimits } from './route.ts';
import type { Run } from './tunnel.ts';

export const etcdMachineFiles: ClientFiles = {
  ca: '/var/lib/etcd/pki/ca.crt',
  cert: '/var/lib/etcd/pki/etcdctl-etcd-client.crt',
  key: '/var/lib/etcd/pki/etcdctl-etcd-client.key',
};

/** The files with which this API server reaches etcd. */
export function filesOfApiServer(pod: StaticPod): ClientFiles {
  const [ca = '', cert = '', key = ''] = ['ca', 'cert', 'key'].map((kind) => podFlag(pod, `etcd-${kind}file`));
  return { ca, cert, key };
}

/** A machine that is down must leave time for the next. */
const shareForLogin = 1 / 3;

/** A watch looks every few seconds, and a jump host may ban a workstation whose logins keep failing. */
const pauseAfterRefusal = 5 * 60_000;
const refusalIds = ['ssh-key-refused', 'ssh-host-key-unknown', 'ssh-host-key-changed'];
/** Each command's refused logins, by the machine's name and address. */
const refusalsOfCommand = new WeakMap<object, Map<string, { error: Error; at: number }>>();

async function unlessRefusedLately<T>(access: object, target: SshTarget, logIn: () => Promise<T>): Promise<T> {
  const refusals = refusalsOfCommand.get(access) ?? new Map<string, { error: Error; at: number }>();
  refusalsOfCommand.set(access, refusals);
  const machine = `${target.name} ${target.address}`;
  const last = refusals.get(machine);
  if (last && performance.now() - last.at < pauseAfterRefusal) throw last.error;
  try {
    return await logIn();
  } catch (error) {
    const isRefusal = error instanceof DiagnosedError && refusalIds.includes(error.diagnosis.id);
    if (isRefusal) refusals.set(machine, { error, at: performance.now() });
    throw error;
  }
}

/** The machine must prove its name, or another cluster's machine at its address would show us that cluster's etcd. */
export function overSsh(
  target: SshTarget & { name: string },
  files: ClientFiles,
  access: Omit<SshAccess, 'signal'>,
  limits: RouteLimits,
): Route {
  return {
    name: `Over SSH to ${target.name}`,
    async open(use) {
      const { signal, abort } = childAbort(limits.signal);
      const limit = limits.timeout * shareForLogin;
      const lateness = new SlowAnswerError(`The login took more than ${formatDuration(limit)}.`);
      const cancelDeadline = startDeadline(limit, () => abort(lateness));
      const relay = () =>
        withSsh(target, { ...access, signal }, (ssh) => {
          cancelDeadline();
          const run: Run = (command, streams, own) => ssh.run(command, { ...streams, signal: own });
          return throughRelay(run, files, limits, use);
        });
      try {
        return await unlessRefusedLately(access, target, relay);
      } finally {
        cancelDeadline();
        abort();
      }
    },
  };
}

/** The pod runs the node's bootstrap image, stock or ours. Both have bash, and the node is known to pull it. */
export function inPodOn(node: ClusterNode, files: ClientFiles, access: PodAccess, limits: RouteLimits): Route {
  return {
    name: `Through a pod on ${node.metadata.name}`,
    async open(use) {
      const image = await bootstrapImageOn(access, node);
      const plan = { node, image, command: ['sleep', 'infinity'], lifetime: limits.timeout, seesHost: true };
      return withPod(access, plan, 'Running', (pod) => {
        const run: Run = (command, { input, output }, signal) =>
          pod.stream(command, { stdin: input, staysOpen: true, stdout: output, signal });
        return throughRelay(run, files, limits, use);
      });
    },
  };
}
