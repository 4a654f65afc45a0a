import { setTimeout as sleep } from 'node:timers/promises';
import { unlessThrows } from './errors.ts';
import { FileReader } from './files.ts';

export type LogEntry = {
  time: string;
  level: 'debug' | 'info' | 'warn' | 'error';
  msg: string;
  step?: string;
  attempt?: number;
};

const followEveryMs = 200;
const files = new FileReader();

export function olderLog(file: string): string {
  return `${file}.1`;
}

/** The further lines of a message are marked, since they quote another program. */
export function formatEntry({ time, level, step, attempt, msg }: LogEntry): string[] {
  const where = step ? `[${step}${attempt && attempt > 1 ? ` #${attempt}` : ''}] ` : '';
  const [first, ...rest] = `${msg}`.split('\n');
  return [`${time} ${level.toUpperCase().padEnd(5)} ${where}${first}`, ...rest.map((line) => `  | ${line}`)];
}

/** Yields the entries oldest first, across rotations. With `follow`, it waits for more and never ends. */
export async function* readLog(file: string, follow = false): AsyncGenerator<LogEntry> {
  yield* entriesFrom(olderLog(file), 0).entries;
  let offset = 0;
  let inode = files.stat(file)?.ino;
  for (;;) {
    const currentInode = files.stat(file)?.ino;
    if (currentInode !== inode) {
      // The log was rotated, so its unread end is now in the older file.
      if (inode !== undefined) yield* entriesFrom(olderLog(file), offset).entries;
      inode = currentInode;
      offset = 0;
    }
    const { entries, end } = entriesFrom(file, offset);
    yield* entries;
    offset = end;
    if (!follow) return;
    await sleep(followEveryMs);
  }
}

function entriesFrom(file: string, offset: number): { entries: LogEntry[]; end: number } {
  const size = files.stat(file)?.size ?? 0;
  const bytes = files.range(file, offset, Math.max(0, size - offset));
  const wholeLines = bytes.subarray(0, bytes.lastIndexOf('\n') + 1);
  const lines = wholeLines.toString().split('\n');
  return { entries: lines.flatMap((line) => parseLine(line) ?? []), end: offset + wholeLines.length };
}

/** A power loss can cut an entry short. The next run then appends its first entry to that same line. */
function parseLine(line: string): LogEntry | undefined {
  const start = line.lastIndexOf('{"level"');
  return start < 0 ? undefined : unlessThrows(() => JSON.parse(line.slice(start)));
}
