import { BlockedError, diagnose } from '../diagnoses/diagnosis.ts';
import type { FileReader } from '../system/files.ts';
import { becomesTrue } from '../system/poll.ts';
import { isProgram, listProcesses } from '../system/processes.ts';
import { formatDuration } from '../system/units.ts';

// For each transaction, the host's API starts an applier before it answers. An applier reads the settings, writes the
// files and restarts the services. Appliers take no lock, so a late one can undo the work of a newer one.

const applierProgram = 'thar-be-settings';
/** An applier that runs for longer is reported. Nothing is written beside it, however long it runs. */
const longestApply = 30_000;
/** If no applier was seen after a write, the host is given this long to render it. */
const longestUnseenApply = 15_000;
/** Listing the host's processes costs more than reading a rendered file, so it is done less often. */
const listEvery = 250;

/** An applier that waits for systemctl has written its files, and is restarting a service. */
function listAppliers(files: FileReader): { pid: number; isRestarting: boolean }[] {
  const processes = listProcesses(files);
  const waitingForSystemd = processes.filter((entry) => isProgram(entry, 'systemctl')).map(({ parent }) => parent);
  const appliers = processes.filter((entry) => isProgram(entry, applierProgram));
  return appliers.map(({ pid }) => ({ pid, isRestarting: waitingForSystemd.includes(pid) }));
}

/** The process ID of an applier that may still write a file. */
export function busyApplier(files: FileReader): number | undefined {
  return listAppliers(files).find(({ isRestarting }) => !isRestarting)?.pid;
}

export function isApplying(files: FileReader): boolean {
  return listAppliers(files).length > 0;
}

export function isRestartingService(files: FileReader): boolean {
  return listAppliers(files).some(({ isRestarting }) => isRestarting);
}

/** Waits until no applier is busy, whoever caused it. Returns whether it had to wait. */
export async function awaitAppliers(files: FileReader, signal: AbortSignal): Promise<boolean> {
  let pid = busyApplier(files);
  if (pid === undefined) return false;
  const isIdle = (): boolean => {
    pid = busyApplier(files);
    return pid === undefined;
  };
  if (await becomesTrue(isIdle, longestApply, signal)) return true;
  const seen = `The host's ${applierProgram} (PID ${pid}) has been busy for over ${formatDuration(longestApply)}.`;
  throw new BlockedError(diagnose('settings-not-rendered', `${seen} Nothing is written until it has ended.`));
}

/** Waits after a write, until the host has rendered it or there is no more reason to expect that. */
export async function awaitRendering(files: FileReader, isRendered: () => boolean, signal: AbortSignal): Promise<void> {
  const start = performance.now();
  let listedAt = Number.NEGATIVE_INFINITY;
  let hasSeenApplier = false;
  const isOver = (): boolean => {
    if (isRendered()) return true;
    const time = performance.now();
    if (time - listedAt < listEvery) return false;
    listedAt = time;
    const isBusy = busyApplier(files) !== undefined;
    hasSeenApplier ||= isBusy;
    return hasSeenApplier ? !isBusy : time - start > longestUnseenApply;
  };
  await becomesTrue(isOver, longestApply, signal);
}
