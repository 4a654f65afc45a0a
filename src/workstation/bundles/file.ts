import type { DiagnosisId } from '../../diagnoses/catalogue.ts';
import { encodeLike } from '../../input/encoding.ts';
import { checkSize, decodeVerbatim, InputError, readBounded } from '../../input/text.ts';
import { errorMessage } from '../../system/errors.ts';
import { type Source, unreadable } from './objects.ts';

/** `encode` turns text back into the file's own encoding. */
export type SourceFile = Source & { encode: (text: string) => Buffer };

export async function readSource(file: string, id: DiagnosisId): Promise<SourceFile> {
  const origin = { name: file === '-' ? 'standard input' : file, unreadable: id };
  try {
    const bytes = await readBounded(file);
    checkSize(bytes.length);
    return { ...origin, text: decodeVerbatim(bytes), encode: (text) => encodeLike(bytes, text) };
  } catch (cause) {
    if (cause instanceof InputError) throw unreadable(origin, cause.message, { line: cause.line, cause });
    throw unreadable(origin, `It cannot be read: ${errorMessage(cause)}.`, { cause });
  }
}
