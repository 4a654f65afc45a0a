import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { gunzipSync } from 'node:zlib';

export const maxInputBytes = 4 * 1024 * 1024;
const maxLines = 100_000;
const maxWrappings = 4;

/** Input that cannot be read. Its message never quotes the input. */
export class InputError extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

/** Input that is past one of the readers' limits. */
export class LimitError extends InputError {}

export function checkSize(bytes: number): void {
  if (bytes > maxInputBytes) throw new LimitError('It is larger than 4 MiB.');
}

/** A file, or for `-` standard input. It stops just past the limit, so that an endless stream ends too. */
export async function readBounded(file: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
    chunks.push(chunk);
    length += chunk.length;
    if (length > maxInputBytes) break;
  }
  return Buffer.concat(chunks);
}

/** Counts no further than one past the limit. */
export function hasMoreThan(limit: number, pattern: RegExp, text: string): boolean {
  let count = 0;
  for (const _ of text.matchAll(pattern)) if (++count > limit) return true;
  return false;
}

export function gunzip(bytes: Buffer, limit = maxInputBytes): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: Math.max(1, limit) });
  } catch (error) {
    if (error instanceof RangeError) throw new LimitError('It is larger than 4 MiB once decompressed.');
    throw new InputError('Its gzip data is damaged or cut short.');
  }
}

/** Allows line wrapping and missing padding. Node's own decoder would skip any other stray character too. */
export function decodeBase64(text: string): Buffer | undefined {
  if (/[^A-Za-z0-9+/=\s]/.test(text) || hasMoreThan(2 * maxLines, /\s+/g, text)) return undefined;
  const digits = text.replace(/\s+/g, '').replace(/==?$/, '');
  return digits.includes('=') || digits.length % 4 === 1 ? undefined : Buffer.from(digits, 'base64');
}

/** The text of a file however it was saved: gzip, base64, UTF-16, a byte-order mark, any line ending. */
export function readText(input: Buffer): string {
  checkSize(input.length);
  let bytes = input;
  for (let wrappings = 0; wrappings <= maxWrappings; wrappings++) {
    if (isGzip(bytes)) {
      bytes = gunzip(bytes);
      continue;
    }
    const text = decodeText(bytes);
    const inner = decodeBase64(text);
    // A few plain words are valid base64 too, but decode to noise.
    if (!inner?.length || !(isGzip(inner) || utf16Order(inner) || isUtf8(inner))) return text;
    bytes = inner;
  }
  throw new LimitError(`It is wrapped in gzip or base64 more than ${maxWrappings} times.`);
}

function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

function utf16Order(bytes: Buffer): 'le' | 'be' | undefined {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'le';
  return bytes[0] === 0xfe && bytes[1] === 0xff ? 'be' : undefined;
}

/** The text of a file that is not wrapped, with Unix line endings. */
export function decodeText(bytes: Buffer): string {
  const order = utf16Order(bytes);
  if (order && bytes.length % 2) throw new InputError('Its UTF-16 text is cut short.');
  const decoded = (order === 'be' ? Buffer.from(bytes).swap16() : bytes).toString(order ? 'utf16le' : 'utf8');
  if (hasMoreThan(maxLines, /\r\n?|\n/g, decoded)) throw new LimitError(`It has more than ${maxLines} lines.`);
  const text = decoded.replace(/^\uFEFF+/, '').replace(/\r\n?/g, '\n');
  const stray = order || isUtf8(bytes) ? text.indexOf('\0') : text.indexOf('\uFFFD');
  if (stray >= 0) throw new InputError('It is not UTF-8 text.', text.slice(0, stray).split('\n').length);
  return text;
}

/** Names what pasting from a web page left on a line that does not parse, since the eye passes over it. */
export function pasteDamage(text: string, lineNumber: number): string | undefined {
  const line = text.split('\n', lineNumber).at(-1) ?? '';
  if (line.startsWith('```')) return 'a Markdown code fence was copied with it';
  if (/[\u00A0\u2000-\u200B\u202F\u3000]/.test(line)) return 'a no-break or other special space stands for a plain one';
  return /[\u2018\u2019\u201C\u201D]/.test(line) ? 'curly quotes stand for straight ones' : undefined;
}

const longestShown = 120;

/**
 * Makes a piece of input fit for a message. One wrong indent turns a line of a private key into a name or a path,
 * so whatever looks like a token or like base64 is withheld, wherever it was found.
 */
export function shown(text: string): string {
  const count = (run: string, pattern: RegExp) => run.match(pattern)?.length ?? 0;
  const safe = text
    .slice(0, 4 * longestShown)
    .replace(/[A-Za-z0-9+/=]{16,}/g, (run) => (count(run, /[A-Z]/g) >= 5 ? '***' : run))
    .replace(/([a-z0-9]{5}[.:])[a-z0-9]{14,}/gi, '$1***')
    .replace(/[a-z0-9]{16,}/gi, (run) => (count(run, /\d/g) >= 2 ? '***' : run))
    .replace(/[\p{C}\p{Zl}\p{Zp}]|[^\S ]/gu, (odd) => `\\u{${odd.codePointAt(0)?.toString(16)}}`);
  return safe.length > longestShown ? `${safe.slice(0, longestShown)}...` : safe;
}
