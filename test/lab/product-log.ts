import { existsSync, readFileSync } from 'node:fs';

export interface LogLine {
  time: string;
  level: string;
  msg: string;
  step?: string;
  /** On a run's first line: the milliseconds since its process began. */
  uptime?: number;
  /** On a query of another program: the milliseconds until it answered. */
  took?: number;
}

export const LOG = 'bootstrapctl.log';

export function readLogLines(file: string): LogLine[] {
  const text = existsSync(file) ? readFileSync(file, 'utf8') : '';
  return text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

/** The product's own log, which it writes before it goes on. */
export function productLog(node: { persistent(name: string): string }): LogLine[] {
  return readLogLines(node.persistent(LOG));
}

export const starts = (step: string) => (line: LogLine) => line.step === step && line.msg === 'started';

export const endsAStep = ({ msg }: LogLine) => /^done(:|$)/.test(msg);

/** The steps that these lines of one run leave unfinished. */
export function stepsUnderWay(lines: LogLine[]): string[] {
  const ended = lines.filter(endsAStep).map(({ step }) => step);
  return lines.flatMap(({ step, msg }) => (step && msg === 'started' && !ended.includes(step) ? step : []));
}

/** The lines of each process. */
export function runsIn(lines: LogLine[]): LogLine[][] {
  const firsts = lines.flatMap(({ uptime }, index) => (uptime === undefined ? [] : index));
  return firsts.map((first, run) => lines.slice(first, firsts[run + 1]));
}
