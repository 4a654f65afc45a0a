import type { FileReader } from '../system/files.ts';
import { startTimeOf } from '../system/processes.ts';
import { isApplying, isRestartingService } from './appliers.ts';
import { hostPaths } from './paths.ts';

type KubeletRestart = {
  /** When the kubelet started, or 0 if none runs. */
  startedAt: number;
  /** The kubelet has started since the host last rendered its files. */
  hasRestarted: boolean;
  /** An applier is restarting the kubelet, or may be about to. */
  isUnderWay: boolean;
};

export function kubeletRestart(files: FileReader): KubeletRestart {
  const startedAt = startTimeOf(files, 'kubelet') ?? 0;
  const hasRestarted = startedAt >= Math.floor(files.stat(hostPaths.kubeletBootstrapConfig)?.mtimeMs ?? 0);
  // An applier runs no systemctl just after it has written the files, nor between its commands.
  const isUnderWay = hasRestarted ? isRestartingService(files) : isApplying(files);
  return { startedAt, hasRestarted, isUnderWay };
}
