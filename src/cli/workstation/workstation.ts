import { constants } from 'node:os';
import type { ClusterFlags } from '../../diagnoses/commands.ts';
import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import { redrawLine } from '../../redaction/exit.ts';
import { formatDuration } from '../../system/units.ts';
import { defaultTimeout, diagnosisOf, visit } from '../../workstation/reach/cluster.ts';
import type { PodAccess } from '../../workstation/reach/pod/node-pod.ts';
import { needsSsh } from '../../workstation/reach/pod/route.ts';
import { logIn, resolveTarget, type Target } from '../../workstation/reach/target.ts';
import { type Reporter, reportOnWorkloads } from '../../workstation/reach/workloads.ts';
import { describeDiagnosis, exitCodes, printAside, printJson, wrap } from '../output.ts';

type WorkstationOptions = ClusterFlags & { json?: boolean };

/** What a command that talks to a cluster is given. `signal` aborts on Ctrl-C. */
export type Workstation = {
  target: Target;
  signal: AbortSignal;
  /** How long the start took, less any wait for a login. */
  spent: number;
  /** Shows what is being waited for, on one line of a terminal. An empty text clears that line. */
  progress(activity: string): void;
};

/**
 * Runs a command against the chosen cluster. Ctrl-C lets it clean up, and an error becomes a diagnosis.
 * `overSsh` gives the commands that do the same work when the cluster cannot.
 */
export async function onWorkstation(
  options: WorkstationOptions,
  work: (workstation: Workstation) => Promise<number>,
  overSsh?: () => string[],
): Promise<number> {
  const interruption = new AbortController();
  const { signal } = interruption;
  let interruptedCode: number | undefined;
  const interrupt = (name: NodeJS.Signals): void => {
    interruptedCode ??= 128 + constants.signals[name];
    interruption.abort();
  };
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(name, interrupt);
  // Other commands exit when their reader or terminal goes away. These may first have something to undo.
  for (const stream of [process.stdout, process.stderr]) {
    stream.removeAllListeners('error').on('error', () => interrupt('SIGPIPE'));
  }
  const progress = progressLine();
  try {
    const target = await resolveTarget(options, AbortSignal.any([signal, AbortSignal.timeout(2 * defaultTimeout)]));
    const spent = performance.now();
    await logIn(target, signal);
    const exitCode = await work({ target, signal, spent, progress });
    return interruptedCode ?? exitCode;
  } catch (error) {
    progress('');
    return interruptedCode ?? reportProblem(options, diagnosisOf(error), needsSsh(error) ? overSsh?.() : undefined);
  } finally {
    progress('');
  }
}

function reportProblem({ json }: WorkstationOptions, problem: Diagnosis, ssh?: string[]): number {
  const route = ssh ? ['', ...wrap('', 'To do it over SSH instead:'), ...ssh.map((line) => `  ${line}`)] : [];
  if (json) printJson({ ok: false, problem, ssh });
  else printAside([...describeDiagnosis(problem), ...route]);
  return exitCodes.problem;
}

export type FleetOptions = WorkstationOptions & { allClusters?: boolean; timeout?: number };

/** One report on the chosen cluster or, with --all-clusters, one on each cluster that it manages. */
export async function readReports<Report>(
  { target, signal, spent, progress }: Workstation,
  { allClusters, timeout = defaultTimeout }: FleetOptions,
  reporter: Reporter<Report>,
): Promise<Report[]> {
  const showCount = (done: number, total: number): void => progress(`read ${done} of ${total} clusters`);
  progress(`reading ${target.name}`);
  const reports = allClusters
    ? await reportOnWorkloads(target, { signal, timeout }, reporter, showCount)
    : [await visit(target, { signal, timeout, spent }, reporter.read)];
  signal.throwIfAborted();
  progress('');
  return reports;
}

export function reportsAsJson(reports: { ok: boolean }[], { allClusters }: FleetOptions): unknown {
  return allClusters ? { ok: reports.every(({ ok }) => ok), clusters: reports } : reports[0];
}

/** EKS Anywhere's name for a cluster's kubeconfig. A command with it cannot go to the management cluster by mistake. */
export function flagsForWorkload(cluster: string): ClusterFlags {
  const name = cluster.replace(/.*\//, '');
  return { kubeconfig: `${name}/${name}-eks-a-cluster.kubeconfig` };
}

function progressLine(): Workstation['progress'] {
  const { stderr } = process;
  if (!stderr.isTTY) return () => {};
  const began = performance.now();
  let shown = '';
  const draw = (): void => {
    const seconds = Math.floor((performance.now() - began) / 1000);
    const line = shown && `[${formatDuration(seconds * 1000)}] ${shown.replaceAll('\n', ' ')}`;
    redrawLine(stderr, line, stderr.columns || 80);
  };
  setInterval(() => shown && draw(), 1000).unref();
  return (activity) => {
    if (activity === shown) return;
    shown = activity;
    draw();
  };
}

export type RemoteOptions = WorkstationOptions & { startTimeout?: number };

const defaultStartTimeout = 5 * 60_000;

export function podAccessOf({ target, signal, progress }: Workstation, options: RemoteOptions): PodAccess {
  const warn = (message: string, command?: string): void => {
    progress('');
    printAside([...wrap('', `bootstrapctl: ${message}`), ...(command ? [`  ${command}`] : [])]);
  };
  return { kubectl: target.kubectl, signal, progress, warn, startTimeout: options.startTimeout ?? defaultStartTimeout };
}
