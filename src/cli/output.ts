import { styleText } from 'node:util';
import wordWrap from 'word-wrap';
import { type Shell, shells } from '../diagnoses/commands.ts';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';

const terminalWidth = 80;
const narrowestText = 20;

export const exitCodes = { fine: 0, problem: 1, usage: 2 } as const;

export function print(lines: string | string[]): void {
  process.stdout.write(`${[lines].flat().join('\n')}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, undefined, 2));
}

export function paint(style: 'red' | 'green' | 'yellow' | 'bold' | 'dim', text: string): string {
  return process.stdout.isTTY && !process.env.NO_COLOR ? styleText(style, text) : text;
}

/** Folds text to 80 columns. The label starts the first line, and the other lines are indented as far. */
export function wrap(label: string, text: string): string[] {
  const width = Math.max(narrowestText, terminalWidth - label.length);
  const lines = text.split('\n').flatMap((paragraph) => fold(paragraph, width));
  const indent = ' '.repeat(label.length);
  return lines.map((line, index) => (index === 0 ? label : indent) + line);
}

/** Breaks at spaces, then cuts any word that is longer than a line. */
function fold(paragraph: string, width: number): string[] {
  const options = { width, indent: '', trim: true };
  const brokenAtSpaces = wordWrap(paragraph, options);
  return wordWrap(brokenAtSpaces, { ...options, cut: true }).split('\n');
}

export function describeDiagnosis({ id, place, seen, cure, first, command, runsOn }: Diagnosis): string[] {
  return [
    paint('bold', `[${id}]`),
    ...(place ? wrap('  Where: ', place) : []),
    ...wrap('  Seen:  ', seen),
    ...wrap('  Cure:  ', cure),
    ...(first ? describeCommand(first.command, first.runsOn) : []),
    ...(command ? describeCommand(command, runsOn) : []),
  ];
}

/** The command stays on one line, so that it can be pasted. A state file of an earlier release names no place. */
export function describeCommand(command: string, runsOn?: Shell): string[] {
  const place = runsOn && shells[runsOn];
  return [...(place ? [`  On:    ${place}`] : []), `  Run:   ${command}`];
}

export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  ${command}`).join('\n')}`;
}

export function complain(message: string): void {
  process.stderr.write(`${wrap('', `bootstrapctl: ${message}`).join('\n')}\n`);
}
