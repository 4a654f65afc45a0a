import { join } from 'node:path';
import { listFolder, readTail, stat } from '../system/files.ts';
import { hostPaths } from './paths.ts';

export type ContainerLog = { path: string; restarts: number; modified: number };

/** The files of every container of the pods whose log folder, `NAMESPACE_NAME_UID`, is wanted. */
export function podLogFiles(isWanted: (folder: string) => boolean): string[] {
  const inside = (folder: string) => listFolder(folder).map((name) => join(folder, name));
  return inside(hostPaths.podLogs).filter(isWanted).flatMap(inside).flatMap(inside);
}

/** The kubelet's log files of a static pod, newest first. One exists for each container it has started. */
export function containerLogs(podName: string, nodeName: string): ContainerLog[] {
  return podLogFiles((folder) => folder.includes(`_${podName}-${nodeName}_`))
    .flatMap((path) => {
      const restarts = /\/(\d+)\.log$/.exec(path)?.[1];
      return restarts ? [{ path, restarts: Number(restarts), modified: stat(path)?.mtimeMs ?? 0 }] : [];
    })
    .sort((a, b) => b.modified - a.modified);
}

/** Without the runtime's prefix of time, stream and tag. */
export function lastLines({ path }: ContainerLog, count: number): string[] {
  const bytesPerLine = 2048;
  return readTail(path, count * bytesPerLine)
    .slice(-count)
    .map((line) => line.replace(/^\S+ std(?:out|err) [FP] /, ''));
}
