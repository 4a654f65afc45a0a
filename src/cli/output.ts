import { styleText } from 'node:util';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';

const width = 80;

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

/** Folds text to the terminal's classic width, hanging under its label. */
export function wrap(label: string, text: string): string[] {
  const lines: string[] = [];
  const longestWord = new RegExp(`.{1,${width - label.length}}`, 'g');
  for (const paragraph of text.split('\n')) {
    let line = '';
    // Only a word that would not fit on a line of its own is broken.
    for (const word of paragraph.split(' ').flatMap((whole) => whole.match(longestWord) ?? [''])) {
      if (line && label.length + line.length + 1 + word.length > width) {
        lines.push(line);
        line = '';
      }
      line += line ? ` ${word}` : word;
    }
    lines.push(line);
  }
  return lines.map((line, index) => (index === 0 ? label : ' '.repeat(label.length)) + line);
}

export function describeDiagnosis({ id, place, seen, cure, command }: Diagnosis): string[] {
  return [
    paint('bold', `[${id}]`),
    ...(place ? wrap('  Where: ', place) : []),
    ...wrap('  Seen:  ', seen),
    ...wrap('  Cure:  ', cure),
    // Never folded, so that it can be pasted.
    ...(command ? [`  Run:   ${command}`] : []),
  ];
}

export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  ${command}`).join('\n')}`;
}

export function complain(message: string): void {
  process.stderr.write(`${wrap('', `bootstrapctl: ${message}`).join('\n')}\n`);
}
