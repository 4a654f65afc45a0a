import { appendFileSync, renameSync, statSync } from 'node:fs';
import { type Logger, type LoggerOptions, levels, pino } from 'pino';
import { printableJson, printableText, writeJson, writeLines } from '../redaction/exit.ts';
import { redacted } from '../redaction/secrets.ts';
import { unlessThrows } from './errors.ts';
import { formatEntry, type LogEntry, olderLog } from './log-file.ts';

export type Log = Logger;
export type Display = { logLevel: LogEntry['level']; logFormat: 'text' | 'json' };

const rotateAtBytes = 4 * 1024 * 1024;

export const silentLog: Log = pino({ enabled: false }, { write() {} });

const options: LoggerOptions = {
  level: 'debug',
  base: undefined,
  timestamp: pino.stdTimeFunctions.isoTime,
  formatters: { level: (level) => ({ level }) },
  // pino passes the message and every field through the censor before it builds the line.
  redact: { paths: ['*'], censor: withoutSecrets },
};

/** The file gets every entry. `display` chooses which ones also go to standard output, the host's journal. */
export function createLog(file: string, display: () => Display): Log {
  const destination = {
    // This asks pino to set `lastLevel` before each write.
    [Symbol.for('pino.metadata')]: true,
    lastLevel: 0,
    write(line: string): void {
      // A full disk must not stop a join.
      unlessThrows(() => append(file, line));
      show(line, destination.lastLevel, display());
    },
  };
  return pino({ ...options, hooks: { logMethod: withoutRepeatedWarnings() } }, destination);
}

/** Steps look again every second. A warning is logged again only once the run has had something else to report. */
function withoutRepeatedWarnings(): NonNullable<LoggerOptions['hooks']>['logMethod'] {
  const warned = new Set<string>();
  return function (args, write, level) {
    if (level === levels.values.info) warned.clear();
    if (level === levels.values.warn) {
      const warning = `${this.bindings().step} ${args.at(-1)}`;
      if (warned.has(warning)) return;
      warned.add(warning);
    }
    write.apply(this, args);
  };
}

function withoutSecrets(value: unknown): unknown {
  if (typeof value === 'string') return printableText(value);
  if (typeof value !== 'object' || value === null) return value;
  return unlessThrows(() => JSON.parse(printableJson(value))) ?? redacted;
}

function append(file: string, line: string): void {
  const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  if (size > rotateAtBytes) renameSync(file, olderLog(file));
  appendFileSync(file, line, { mode: 0o600 });
}

function show(line: string, level: number, { logLevel, logFormat }: Display): void {
  if (level < (levels.values[logLevel] ?? 0)) return;
  const entry: LogEntry = JSON.parse(line);
  if (logFormat === 'json') writeJson(process.stdout, entry);
  else writeLines(process.stdout, formatEntry(entry));
}
