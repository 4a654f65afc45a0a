import { getBOMEncoding, legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/**
 * Decodes as the WHATWG Encoding Standard does: UTF-8, or UTF-16 with a byte-order mark. Damaged bytes become U+FFFD.
 * The text keeps its mark, so that `encodeLike` can give back the same bytes.
 */
export function decode(bytes: Buffer): string {
  const mark = getBOMEncoding(bytes) ? '\uFEFF' : '';
  return mark + legacyHookDecode(bytes);
}

/** Encodes text in the encoding that `original` has. */
export function encodeLike(original: Buffer, text: string): Buffer {
  const encoding = getBOMEncoding(original) ?? 'utf-8';
  return encoding === 'utf-16be' ? Buffer.from(text, 'utf-16le').swap16() : Buffer.from(text, encoding);
}

/** Whether `text`, decoded from `bytes`, stands for all of them. Valid text may hold a U+FFFD of its own. */
export function isLossless(bytes: Buffer, text: string): boolean {
  return encodeLike(bytes, text).equals(bytes);
}
