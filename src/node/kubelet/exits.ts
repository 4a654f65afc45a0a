import { type KubeletError, type KubeletUnit, latestQuotes } from '../../bottlerocket/kubelet-service.ts';
import { type Details, type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { firstMatch, unwritableDisk } from '../../system/errors.ts';
import type { FileReader } from '../../system/files.ts';
import { uptime } from '../../system/processes.ts';
import type { Machine } from '../machine.ts';

/** A kubelet that exits does so within seconds, and systemd may call it active until then. */
const steadyAfter = 10_000;

const correct = (setting: string): Details => ({
  cure: `Correct ${setting} in the host's settings, and in the cluster spec that they come from.`,
  action: { kind: 'show-setting', setting: `kubernetes.${setting}` },
});

/** By the kubelet's last words. */
const cures: (Details & { pattern: RegExp })[] = [
  {
    pattern:
      /reserved node label|--node-labels in the 'kubernetes\.io' namespace|unknown 'kubernetes\.io' or 'k8s\.io' labels/,
    cure: 'A kubelet may not set that label, and Bottlerocket cannot delete a setting. Remove the label from the cluster spec and replace the machine. Add the label with kubectl once the Node exists.',
  },
  {
    pattern: unwritableDisk,
    cure: 'Free room on the data disk, or replace the machine with one whose disk is larger and sound.',
    action: { kind: 'show-kubelet-disk' },
  },
  {
    pattern: /CRI v1 (?:runtime|image) API|containerd\.sock|^ctr: /,
    cure: 'The kubelet cannot use containerd. Correct what the journal of containerd names.',
    action: { kind: 'show-containerd-journal' },
  },
  {
    pattern: /address already in use/,
    cure: 'Another program listens on the port that is quoted. Stop it, or move it to another port.',
  },
  { pattern: /node.labels/, ...correct('node-labels') },
  { pattern: /taint/i, ...correct('node-taints') },
  { pattern: /node-ip|node IP/, ...correct('node-ip') },
  { pattern: /cloud.provider/, ...correct('cloud-provider') },
  { pattern: /sysctl/, ...correct('allowed-unsafe-sysctls') },
  { pattern: /client CA file|ca\.crt/, ...correct('cluster-certificate') },
  { pattern: /kubelet-server\.(?:crt|key)|private key does not match/, ...correct('server-certificate') },
  {
    pattern:
      /unknown flag|invalid argument|feature gate|invalid configuration|failed to (?:validate|load) kubelet|quantit|[Rr]eserv|eviction|cpumanager/,
    cure: "The kubelet refuses a value that it got from the host's settings. Correct the one that is quoted under settings.kubernetes, and in the cluster spec.",
  },
  {
    pattern: /code=killed|OOM killer/,
    cure: 'Something kills the kubelet, as the kernel does when memory runs out. Check the memory of this machine.',
  },
];

type KubeletState = { unit?: KubeletUnit; errors: KubeletError[]; exit?: Diagnosis };

/** The unit, its errors and why it exits, as evidence for something else. What cannot be read is left out. */
export async function askKubelet(machine: Machine): Promise<KubeletState> {
  const { files, kubelet } = machine;
  const [unit, errors] = await Promise.all([
    kubelet.unit(machine).catch(() => undefined),
    kubelet.recentErrors(machine),
  ]);
  return { unit, errors, exit: unit && kubeletExit(files, unit, errors) };
}

/** Undefined while the kubelet runs steadily, or is being started or restarted on purpose. */
export function kubeletExit(files: FileReader, unit: KubeletUnit, errors: KubeletError[]): Diagnosis | undefined {
  if (!hasExited(files, unit)) return undefined;
  const summary = `kubelet.service is ${unit.state}, after ${unit.restarts} restarts.`;
  if (wasStopped(unit)) {
    const cure = 'The kubelet was stopped, by hand or because containerd stopped. Start it.';
    return diagnose('kubelet-down', summary, { cure, action: { kind: 'restart-kubelet' } });
  }
  const fatal = errors.findLast(({ isFatal }) => isFatal);
  if (!fatal) {
    const recent = latestQuotes(errors, 3).map((quote) => `Recent error: ${quote}`);
    return diagnose('kubelet-down', [summary, ...recent].join('\n'));
  }
  return diagnose('kubelet-down', `${summary} It exits with:\n${fatal.quote}`, firstMatch(cures, fatal.message));
}

export const wasStopped = ({ state }: KubeletUnit): boolean => state.startsWith('inactive');

/** Whether it has no process and is not being started. */
export function isDown({ state }: KubeletUnit): boolean {
  return /^(?:inactive|failed)|auto-restart/.test(state);
}

function hasExited(files: FileReader, unit: KubeletUnit): boolean {
  if (isDown(unit)) return true;
  const { state, restarts, startedAt } = unit;
  const hasProcess = state === 'active (running)' || state === 'activating (start)';
  const isSteady = hasProcess && uptime(files) - startedAt >= steadyAfter;
  return restarts > 0 && !isSteady;
}
