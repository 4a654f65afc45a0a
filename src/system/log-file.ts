import { setTimeout as sleep } from 'node:timers/promises';
import { unlessThrows } from './errors.ts';
import { readRange, stat } from './files.ts';

export type LogEntry = {
  time: string;
  level: 'debug' | 'info' | 'warn' | 'error';
  msg: string;
  step?: string;
  attempt?: number;
};

export function olderLog(file: string): string {
  return `${file}.1`;
}

export function formatEntry({ time, level, step, attempt, msg }: LogEntry): string {
  const where = step ? `[${step}${attempt && attempt > 1 ? ` #${attempt}` : ''}] ` : '';
  return `${time} ${level.toUpperCase().padEnd(5)} ${where}${msg}`;
}

/** Oldest first, across rotations. With `follow`, it never ends. */
export async function* readLog(file: string, follow = false): AsyncGenerator<LogEntry> {
  yield* readFrom(olderLog(file), 0).entries;
  let offset = 0;
  let inode = stat(file)?.ino;
  for (;;) {
    const current = stat(file)?.ino;
    if (current !== inode) {
      if (inode !== undefined) yield* readFrom(olderLog(file), offset).entries;
      [inode, offset] = [current, 0];
    }
    const { entries, end } = readFrom(file, offset);
    yield* entries;
    offset = end;
    if (!follow) return;
    await sleep(200);
  }
}

function readFrom(file: string, offset: number): { entries: LogEntry[]; end: number } {
  const bytes = readRange(file, offset, Math.max(0, (stat(file)?.size ?? 0) - offset));
  const whole = bytes.subarray(0, bytes.lastIndexOf('\n') + 1);
  return {
    entries: whole
      .toString()
      .split('\n')
      .flatMap((line) => parseLine(line) ?? []),
    end: offset + whole.length,
  };
}

/** A power loss can leave a torn line in front of the next run's first. */
function parseLine(line: string): LogEntry | undefined {
  const start = line.lastIndexOf('{"level"');
  return start < 0 ? undefined : unlessThrows(() => JSON.parse(line.slice(start)));
}
