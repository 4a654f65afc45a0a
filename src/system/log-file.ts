import { closeSync, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode, unlessThrows } from './errors.ts';

export type LogEntry = {
  time: string;
  level: 'debug' | 'info' | 'warn' | 'error';
  msg: string;
  step?: string;
  attempt?: number;
};

const followEveryMs = 200;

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
  let inode = inodeOf(file);
  for (;;) {
    const currentInode = inodeOf(file);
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

function inodeOf(file: string): number | undefined {
  return statSync(file, { throwIfNoEntry: false })?.ino;
}

function entriesFrom(file: string, offset: number): { entries: LogEntry[]; end: number } {
  const bytes = bytesFrom(file, offset);
  const wholeLines = bytes.subarray(0, bytes.lastIndexOf('\n') + 1);
  const lines = wholeLines.toString().split('\n');
  return { entries: lines.flatMap((line) => parseLine(line) ?? []), end: offset + wholeLines.length };
}

/** A missing file counts as empty. */
function bytesFrom(file: string, offset: number): Buffer {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, 'r');
    const bytes = Buffer.alloc(Math.max(0, fstatSync(descriptor).size - offset));
    const length = readSync(descriptor, bytes, { position: offset });
    return bytes.subarray(0, length);
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return Buffer.alloc(0);
    throw error;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** A power loss can cut an entry short. The next run then appends its first entry to that same line. */
function parseLine(line: string): LogEntry | undefined {
  const start = line.lastIndexOf('{"level"');
  return start < 0 ? undefined : unlessThrows(() => JSON.parse(line.slice(start)));
}
