import { join } from 'node:path';
import { quotesWorkloads, withoutWorkloads } from '../redaction/component-log.ts';
import { lineRedactor } from '../redaction/secrets.ts';
import type { FileReader } from '../system/files.ts';
import { hostPaths } from './paths.ts';
import { rememberPodSecrets } from './pod-secrets.ts';

export type ContainerLog = { path: string; podUid: string; container: string; restarts: number; modified: number };

/** The files of every container of the pods whose log folder, `NAMESPACE_NAME_UID`, is wanted. */
export function podLogFiles(files: FileReader, isWanted: (folder: string) => boolean): string[] {
  const inside = (folder: string): string[] => files.list(folder).map((name) => join(folder, name));
  return inside(hostPaths.podLogs).filter(isWanted).flatMap(inside).flatMap(inside);
}

/** The kubelet's log files of a static pod, newest first. One exists for each container that it has started. */
export function containerLogs(files: FileReader, podName: string, nodeName: string): ContainerLog[] {
  return podLogFiles(files, (folder) => folder.includes(`_${podName}-${nodeName}_`))
    .flatMap((path) => {
      const [, podUid, container = '', restarts] = /_([^_/]+)\/([^/]+)\/(\d+)\.log$/.exec(path) ?? [];
      if (!podUid) return [];
      return [{ path, podUid, container, restarts: Number(restarts), modified: files.stat(path)?.mtimeMs ?? 0 }];
    })
    .sort((a, b) => b.modified - a.modified || b.restarts - a.restarts);
}

const mostBytes = 512 * 1024;

/**
 * The lines come without the runtime's prefix of time, stream and tag, and a long line that it split is whole again.
 * Only private keys and workloads are removed here. `lastWords` redacts the few lines that it quotes.
 */
export function lastLines(
  files: FileReader,
  { path, container }: Pick<ContainerLog, 'path' | 'container'>,
  count: number,
): string[] {
  rememberPodSecrets(files);
  const pieces = files.tail(path, mostBytes).map((line) => {
    const [prefix = '', tag] = /^\S+ std(?:out|err) ([FP]) ?/.exec(line) ?? [];
    return line.slice(prefix.length) + (tag === 'P' ? '' : '\n');
  });
  const lines = pieces.join('').split('\n').filter(Boolean);
  const withoutKeys = lineRedactor((line) => line);
  return (quotesWorkloads.test(container) ? withoutWorkloads(lines) : lines).map(withoutKeys).slice(-count);
}
