import { styleText } from 'node:util';
import wordWrap from 'word-wrap';
import type { Action } from '../diagnoses/actions.ts';
import { type ClusterFlags, commandsOf, withCommands } from '../diagnoses/commands.ts';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import { shells } from '../diagnoses/shell.ts';

const terminalWidth = 80;
const narrowestText = 20;

export const exitCodes = { fine: 0, problem: 1, usage: 2 } as const;

export function print(lines: string | string[]): void {
  process.stdout.write(`${[lines].flat().join('\n')}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, withCommands, 2));
}

/** For a stream of values, each on a line of its own. */
export function printJsonLine(value: unknown): void {
  print(JSON.stringify(value, withCommands));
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

export function describeDiagnosis(diagnosis: Diagnosis): string[] {
  return describeDiagnosisIn({}, diagnosis);
}

/** For a workstation, whose commands must go to the cluster that these flags chose. */
export function describeDiagnosisIn(cluster: ClusterFlags, { id, place, seen, cure, action }: Diagnosis): string[] {
  return [
    paint('bold', `[${id}]`),
    ...(place ? wrap('  Where: ', place) : []),
    ...wrap('  Seen:  ', seen),
    ...wrap('  Cure:  ', cure),
    ...describeAction(action, cluster),
  ];
}

/** A command stays on one line, so that it can be pasted. */
export function describeAction(action: Action | undefined, cluster?: ClusterFlags): string[] {
  const commands = commandsOf(action, cluster);
  return commands.flatMap(({ runsOn, command }) => [`  On:    ${shells[runsOn]}`, `  Run:   ${command}`]);
}

export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  ${command}`).join('\n')}`;
}

export function complain(message: string): void {
  process.stderr.write(`${wrap('', `bootstrapctl: ${message}`).join('\n')}\n`);
}
