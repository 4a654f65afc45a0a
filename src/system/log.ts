import { appendFileSync, renameSync } from 'node:fs';
import { type Logger, levels, pino } from 'pino';
import { unlessThrows } from './errors.ts';
import { stat } from './files.ts';
import { formatEntry, type LogEntry, olderLog } from './log-file.ts';
import { redactedJson } from './redact.ts';

export type Log = Logger;
export type Display = { logLevel: LogEntry['level']; logFormat: 'text' | 'json' };

const rotateAtBytes = 4 * 1024 * 1024;

export const silentLog: Log = pino({ enabled: false }, { write() {} });

/** Everything goes to the file; `display` chooses what standard output, the host's journal, gets too. */
export function createLog(file: string, display: () => Display): Log {
  const write = (line: string): void => {
    const json = redactedJson(JSON.parse(line));
    const entry: LogEntry = JSON.parse(json);
    // A full disk must not stop a join.
    unlessThrows(() => append(file, `${json}\n`));
    const { logLevel, logFormat } = display();
    if ((levels.values[entry.level] ?? 0) < (levels.values[logLevel] ?? 0)) return;
    process.stdout.write(`${logFormat === 'json' ? json : formatEntry(entry)}\n`);
  };
  const formatters = { level: (level: string) => ({ level }) };
  return pino({ level: 'debug', base: undefined, timestamp: pino.stdTimeFunctions.isoTime, formatters }, { write });
}

function append(file: string, line: string): void {
  if ((stat(file)?.size ?? 0) > rotateAtBytes) renameSync(file, olderLog(file));
  appendFileSync(file, line, { mode: 0o600 });
}
