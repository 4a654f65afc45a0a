import type { DiagnosisId } from '../../diagnoses/catalogue.ts';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { checkSize, decodeText, InputError, readBounded } from '../../input/text.ts';
import type { Source } from './objects.ts';

/** `encode` turns text back into the file's own encoding. */
export type SourceFile = Source & { encode: (text: string) => Buffer };

export async function readSource(file: string, unreadable: DiagnosisId): Promise<SourceFile> {
  const name = file === '-' ? 'standard input' : file;
  try {
    return { name, unreadable, ...decodeWithoutLoss(await readBounded(file)) };
  } catch (cause) {
    const known = cause instanceof InputError;
    const seen = known ? cause.message : `It cannot be read: ${(cause as Error).message}.`;
    const place = known && cause.line ? `${name}, line ${cause.line}` : name;
    throw new DiagnosedError(diagnose(unreadable, seen, { place }));
  }
}

function decodeWithoutLoss(bytes: Buffer): Pick<SourceFile, 'text' | 'encode'> {
  checkSize(bytes.length);
  // Only for its checks: its result lacks the byte order mark and the original line ends.
  decodeText(bytes);
  const mark = bytes.toString('hex', 0, 2);
  const encoding = mark === 'fffe' || mark === 'feff' ? 'utf16le' : 'utf8';
  const ordered = (data: Buffer): Buffer => (mark === 'feff' ? Buffer.from(data).swap16() : data);
  return { text: ordered(bytes).toString(encoding), encode: (text) => ordered(Buffer.from(text, encoding)) };
}
