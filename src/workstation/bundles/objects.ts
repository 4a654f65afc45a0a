import * as z from 'zod';
import type { DiagnosisId } from '../../diagnoses/catalogue.ts';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { InputError, shown } from '../../input/text.ts';
import { type KeyPath, type ParsedYaml, parseYaml, type YamlLimits } from '../../input/yaml.ts';

/** A YAML or JSON file, and the diagnosis that its faults get. */
export type Source = { name: string; text: string; unreadable: DiagnosisId };

/** A place in a file: a document, and a path within it. */
export type Location = { yaml: ParsedYaml; path: KeyPath };

export type KubernetesObject = Location & { kind: string; value: unknown };

export const systemNamespace = 'eksa-system';

export const group = 'anywhere.eks.amazonaws.com';

/** A released Bundles has some 36,000 tokens, and kubectl may list many. In JSON, all of their text is quoted. */
const limits: YamlLimits = { tokens: 1_000_000, quotedMiB: 4 };

/** Only these kinds have these fields in their spec. An object that has one but another kind was mistyped. */
const telltales = { Bundles: 'versionsBundles', Cluster: 'datacenterRef' };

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

export function unreadable(
  source: Omit<Source, 'text'>,
  seen: string,
  options: ErrorOptions & { line?: number } = {},
): DiagnosedError {
  const place = options.line ? `${source.name}, line ${options.line}` : source.name;
  return new DiagnosedError(diagnose(source.unreadable, seen, { place }), options);
}

/** The parser does not take a lone carriage return for a line ending. Replacing each one keeps all offsets. */
export function withLineFeeds(text: string): string {
  return text.replace(/\r(?!\n)/g, '\n');
}

export function parseDocuments(source: Source): ParsedYaml[] {
  try {
    return parseYaml(withLineFeeds(source.text), { dialect: 'manifest', limits });
  } catch (cause) {
    if (!(cause instanceof InputError)) throw cause;
    throw unreadable(source, cause.message, { line: cause.line, cause });
  }
}

/** The EKS Anywhere objects of a file, whether bare, in several documents or in lists. */
export function eksAnywhereObjects(source: Source): KubernetesObject[] {
  return parseDocuments(source).flatMap((yaml) => {
    const { value } = yaml;
    const items = list.safeParse(value).data?.items;
    const candidates = items?.map((item, at) => ({ value: item, path: ['items', at] })) ?? [{ value, path: [] }];
    return candidates.flatMap((candidate) => {
      const { apiVersion = '', kind = '', spec = {} } = header.safeParse(candidate.value).data ?? {};
      const ours = apiVersion.startsWith(`${group}/`);
      for (const [expected, field] of Object.entries(telltales)) {
        if (!(field in spec) || (ours && kind === expected)) continue;
        const found = `kind "${shown(kind)}" and apiVersion "${shown(apiVersion)}"`;
        const seen = `What looks like a ${expected} of ${group} has ${found}.`;
        throw unreadable(source, seen, { line: yaml.lineOf([...candidate.path, 'kind']) });
      }
      return ours ? [{ ...candidate, kind, yaml }] : [];
    });
  });
}

export function parseObject<T>(source: Source, object: KubernetesObject, schema: z.ZodType<T>): T {
  const result = schema.safeParse(object.value);
  if (result.success) return result.data;
  const { path = [], message } = result.error.issues[0] ?? {};
  const seen = `A ${object.kind} has no usable ${z.core.toDotPath(path)} (${message}).`;
  const line = object.yaml.lineOf([...object.path, ...(path as KeyPath)]);
  throw unreadable(source, seen, { line, cause: result.error });
}
