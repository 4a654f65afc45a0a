import { defaultTimeout } from '../workstation/cluster/access/cluster.ts';
import { reportFleetPreflight, reportPreflight } from '../workstation/cluster/preflight/report.ts';
import { exitCodes, print, printJson } from './output.ts';
import { describeFleetPreflight, describePreflight } from './preflight-text.ts';
import { onWorkstation, type WorkstationOptions } from './workstation.ts';

type Options = WorkstationOptions & { to?: number; allClusters?: boolean; timeout?: number };

export function preflight(options: Options): Promise<number> {
  const { json, allClusters, to: targetMinor, timeout = defaultTimeout } = options;
  return onWorkstation(options, async ({ target, signal, spent, progress }) => {
    const request = { signal, timeout, targetMinor };
    progress(`checking ${target.name}`);
    const showCount = (done: number, total: number): void => progress(`checked ${done} of ${total} clusters`);
    const reports = allClusters
      ? await reportFleetPreflight(target, request, showCount)
      : [await reportPreflight(target, { ...request, spent })];
    signal.throwIfAborted();
    progress('');

    const ok = reports.every((report) => report.ok);
    if (json) printJson(allClusters ? { ok, clusters: reports } : reports[0]);
    else if (allClusters) print(describeFleetPreflight(reports));
    else print(reports.flatMap((report) => describePreflight(report, options)));
    return ok ? exitCodes.fine : exitCodes.problem;
  });
}
