// All text that leaves the program passes through here, whether for a terminal, a file or the cluster.

import { redact } from './secrets.ts';

type Stream = Pick<NodeJS.WriteStream, 'write'>;
type Replacer = (key: string, value: unknown) => unknown;

/** What a terminal would act on or hide: control characters, line breaks and unusual spaces. */
const unprintable = /[\p{C}\p{Zl}\p{Zp}]|[^\S ]/gu;
/** The codes of the styles that `paint` has. None of them can move the cursor or hide text. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: a style begins with the escape character
const styleCode = /(\x1b\[(?:[12]|22|3[1239])m)/;

/** A user's own document, which must leave exactly as it is. */
export class Verbatim {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export function usesColour(): boolean {
  return process.stdout.isTTY && !process.env.NO_COLOR;
}

/** One line without secrets, in which whatever cannot be printed is spelt out. */
export function printable(text: string): string {
  return escaped(redact(text));
}

/** The same for a text that keeps its line breaks. */
export function printableText(text: string): string {
  return redact(text).split(/\r?\n/).map(escaped).join('\n');
}

/** For a name that someone else chose. An odd one gets quotes and no spaces, so that it cannot pass for a line of ours. */
export function asOneWord(name: string): string {
  return /^[\w.,:/[\]-]*$/.test(name) ? name : `"${name.replace(/[\s"]/g, spelt)}"`;
}

/** Valid JSON in which every string is printable. */
export function printableJson(value: unknown, indent?: number, replacer: Replacer = (_key, item) => item): string {
  const clean: Replacer = (key, given) => {
    const item = replacer(key, given);
    if (item instanceof Verbatim) return item.text;
    return typeof item === 'string' ? printableText(item) : item;
  };
  // JSON itself escapes only the first 32 control characters, and keys do not pass the replacer.
  const asJsonEscape = (odd: string): string => `\\u${odd.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, clean, indent).replace(/[\x7f-\x9f]/g, asJsonEscape);
}

export function writeJson(stream: Stream, value: unknown, indent?: number, replacer?: Replacer): void {
  stream.write(`${printableJson(value, indent, replacer)}\n`);
}

/** Each item is one line, whatever it holds, so no text from outside can start a line of its own. */
export function writeLines(stream: Stream, lines: string[]): void {
  stream.write(`${lines.map(styledLine).join('\n')}\n`);
}

export function redrawScreen(stream: Stream, lines: string[]): void {
  stream.write(`\x1b[H\x1b[2J${lines.map(styledLine).join('\n')}\n`);
}

/** For a question, which leaves the cursor behind it. */
export function writePrompt(stream: Stream, prompt: string): void {
  stream.write(printable(prompt));
}

export function redrawLine(stream: Stream, line: string, columns: number): void {
  stream.write(`\r\x1b[K${printable(line).slice(0, columns - 1)}`);
}

/** Like `printable`, but where colours are in use, it keeps them. */
export function styledLine(line: string): string {
  if (!usesColour()) return printable(line);
  const parts = redact(line).split(styleCode);
  return parts.map((part) => (styleCode.test(part) ? part : escaped(part))).join('');
}

function escaped(line: string): string {
  // Compiling the Unicode classes would slow down the start of `status`, and most lines are plain ASCII.
  if (/^[ -~]*$/.test(line)) return line;
  return line.replaceAll('\t', ' ').replace(unprintable, spelt);
}

function spelt(character: string): string {
  return `\\u{${character.codePointAt(0)?.toString(16)}}`;
}
