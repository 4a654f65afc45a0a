import { setTimeout as sleep } from 'node:timers/promises';
import { redrawScreen } from '../redaction/exit.ts';
import { defaultTimeout } from '../workstation/cluster/access/cluster.ts';
import { type NodesReport, reportFleetNodes, reportNodes, unreadCluster } from '../workstation/cluster/nodes/report.ts';
import { describeFleetBriefly, describeFleetNodes, describeNodes, fitToScreen } from './nodes-text.ts';
import { exitCodes, print, printJson, printJsonLine } from './output.ts';
import { terminalScreen } from './screen.ts';
import { onWorkstation, type Workstation, type WorkstationOptions } from './workstation.ts';

type Options = WorkstationOptions & { watch?: boolean; allClusters?: boolean; timeout?: number };

const pauses = { cluster: 5000, fleet: 15_000 };

export function nodes(options: Options): Promise<number> {
  return onWorkstation(options, async (workstation) => {
    workstation.progress(`reading ${workstation.target.name}`);
    const reports = await look(workstation, options);
    workstation.progress('');
    if (options.watch) return watch(workstation, options, reports);
    if (options.json) printJson(asJson(reports, options));
    else print(asText(reports, options));
    return reports.every(({ ok }) => ok) ? exitCodes.fine : exitCodes.problem;
  });
}

async function look({ target, signal, spent, progress }: Workstation, options: Options): Promise<NodesReport[]> {
  const limits = { signal, timeout: options.timeout ?? defaultTimeout };
  const showCount = (done: number, total: number): void => progress(`read ${done} of ${total} clusters`);
  const reports = options.allClusters
    ? await reportFleetNodes(target, limits, showCount)
    : [await reportNodes(target, { ...limits, spent })];
  signal.throwIfAborted();
  return reports;
}

function asJson(reports: NodesReport[], { allClusters }: Options): unknown {
  return allClusters ? { ok: reports.every(({ ok }) => ok), clusters: reports } : reports[0];
}

function asText(reports: NodesReport[], options: Options): string[] {
  const time = Date.now();
  if (options.allClusters) return describeFleetNodes(reports, time);
  return reports.flatMap((report) => describeNodes(report, options, time));
}

function asScreen(stamp: string, reports: NodesReport[], options: Options): string[] {
  const lines = options.allClusters ? describeFleetBriefly(reports, Date.now()) : asText(reports, options);
  return fitToScreen([stamp, ...lines], terminalScreen());
}

/** Ends only by a signal. An API server comes and goes during a rollout, so an outage is shown and waited out. */
async function watch(workstation: Workstation, options: Options, first: NodesReport[]): Promise<never> {
  const { target, signal } = workstation;
  const quiet = { ...workstation, spent: 0, progress: () => {} };
  const redraws = !options.json && process.stdout.isTTY;
  let reports = first;
  let shown = '';
  for (;;) {
    const gist = gistOf(reports);
    const stamp = new Date().toISOString().replace(/\.\d+/, '');
    if (redraws) redrawScreen(process.stdout, asScreen(stamp, reports, options));
    else if (gist !== shown && options.json) printJsonLine(asJson(reports, options));
    else if (gist !== shown) print([stamp, ...asText(reports, options), '']);
    shown = gist;
    await sleep(options.allClusters ? pauses.fleet : pauses.cluster, undefined, { signal });
    reports = await look(quiet, options).catch((error: unknown) => {
      signal.throwIfAborted();
      return [unreadCluster(target.name, error)];
    });
  }
}

/** What was seen may hold an age, which changes at every look. */
function gistOf(reports: NodesReport[]): string {
  return JSON.stringify(reports, (key, value: unknown) => (key === 'seen' ? undefined : value));
}
