import { stripVTControlCharacters } from 'node:util';

export type Screen = { rows: number; columns: number };

/** A terminal that does not tell its size reports zero. */
export function terminalScreen(): Screen {
  return { rows: process.stdout.rows || 24, columns: process.stdout.columns || 80 };
}

/** The rows that these lines take, where a long one wraps. */
export function heightOf(lines: string[], columns: number): number {
  return lines.reduce((sum, line) => sum + Math.max(1, Math.ceil(stripVTControlCharacters(line).length / columns)), 0);
}
