import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import type { DiagnosisId } from '../../diagnoses/catalogue/index.ts';
import { decodeKeepingLineEndings, InputError, readBounded, shown } from '../../input/text.ts';
import { type KeyPath, type ParsedYaml, parseYaml } from '../../input/yaml.ts';
import { errorMessage } from '../../system/errors.ts';
import { failure } from './failure.ts';

/** A YAML or JSON file, and the diagnosis that its faults get. It has an `encoding` if it has a byte-order mark. */
export type Source = { name: string; text: string; unreadable: DiagnosisId; encoding?: string | null };

/** An object in a file: its document, and its path within that document. */
export type FileObject = { yaml: ParsedYaml; path: KeyPath; kind: string; value: unknown };

const group = 'anywhere.eks.amazonaws.com';

/** Only these kinds have these fields in their spec. An object that has one but another kind was mistyped. */
const distinctiveFields = { Bundles: 'versionsBundles', Cluster: 'datacenterRef' };

const mostListItems = 1000;

const header = z.object({
  apiVersion: z.string().catch(''),
  kind: z.string().catch(''),
  spec: z.record(z.string(), z.unknown()).catch({}),
});
const list = z.object({ items: z.array(z.unknown()) });

/** The length is checked first, because zod would collect the issues of every item of an endless list. */
export function boundedList<Item>(item: z.ZodType<Item>, fewest = 0): z.ZodType<Item[]> {
  return z.array(z.unknown()).min(fewest).max(mostListItems).pipe(z.array(item));
}

export function unreadable(source: Source, seen: string, line?: number, cause?: unknown): Error {
  return failure(source.unreadable, seen, line ? `${source.name}, line ${line}` : source.name, cause);
}

export async function readSource(file: string, id: DiagnosisId): Promise<Source> {
  const source = { name: file === '-' ? 'standard input' : file, text: '', unreadable: id };
  try {
    const bytes = await readBounded(file);
    return { ...source, text: decodeKeepingLineEndings(bytes), encoding: getBOMEncoding(bytes) };
  } catch (cause) {
    if (cause instanceof InputError) throw unreadable(source, cause.message, cause.line, cause);
    throw unreadable(source, `It cannot be read: ${errorMessage(cause)}.`, undefined, cause);
  }
}

/** An edited file is printed in the encoding that it came in. */
export function encodeLike({ encoding }: Source, text: string): Buffer {
  const bytes = Buffer.from(encoding ? `\uFEFF${text}` : text, encoding?.startsWith('utf-16') ? 'utf-16le' : 'utf-8');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}

/** The parser does not take a lone carriage return for a line ending. Replacing each one keeps all offsets. */
export function withLineFeeds(text: string): string {
  return text.replace(/\r(?!\n)/g, '\n');
}

export function parseDocuments(source: Source): ParsedYaml[] {
  try {
    return parseYaml(withLineFeeds(source.text), 'manifest');
  } catch (cause) {
    if (!(cause instanceof InputError)) throw cause;
    throw unreadable(source, cause.message, cause.line, cause);
  }
}

/** The EKS Anywhere objects of a file, whether bare, in several documents or in lists. */
export function readObjects(source: Source): FileObject[] {
  return parseDocuments(source).flatMap((yaml) => {
    const { value } = yaml;
    const items = list.safeParse(value).data?.items;
    const candidates = items?.map((item, at) => ({ value: item, path: ['items', at] })) ?? [{ value, path: [] }];
    return candidates.flatMap((candidate) => {
      const { apiVersion = '', kind = '', spec = {} } = header.safeParse(candidate.value).data ?? {};
      const ours = apiVersion.startsWith(`${group}/`);
      for (const [expected, field] of Object.entries(distinctiveFields)) {
        if (!(field in spec) || (ours && kind === expected)) continue;
        const found = `kind "${shown(kind)}" and apiVersion "${shown(apiVersion)}"`;
        const seen = `What looks like a ${expected} of ${group} has ${found}.`;
        throw unreadable(source, seen, yaml.lineOf([...candidate.path, 'kind']));
      }
      return ours ? [{ ...candidate, kind, yaml }] : [];
    });
  });
}

export function parseObject<T>(source: Source, object: FileObject, schema: z.ZodType<T>): T {
  const result = schema.safeParse(object.value);
  if (result.success) return result.data;
  const { path = [], message } = result.error.issues[0] ?? {};
  const seen = `A ${object.kind} has no usable ${toDotPath(path)} (${message}).`;
  throw unreadable(source, seen, object.yaml.lineOf([...object.path, ...(path as KeyPath)]), result.error);
}
