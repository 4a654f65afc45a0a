import { type Document, isNode, parseAllDocuments, visit } from 'yaml';
import * as z from 'zod';
import type { DiagnosisId } from '../../diagnoses/catalogue.ts';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { shown } from '../../input/text.ts';

export type Path = (string | number)[];

/** A YAML or JSON file, and the diagnosis that its faults get. */
export type Source = { name: string; text: string; unreadable: DiagnosisId };

/** A place in a file: a document, its number and a path within it. */
export type Location = { document: Document; index: number; path: Path };

export type KubernetesObject = Location & { kind: string; value: unknown };

export const systemNamespace = 'eksa-system';

const group = 'anywhere.eks.amazonaws.com';

/** Fields that give an object away, so that a mistyped kind cannot hide it. */
const telltales = { Bundles: 'versionsBundles', Cluster: 'datacenterRef' };

const header = z.object({
  apiVersion: z.string().catch(''),
  kind: z.string().catch(''),
  spec: z.record(z.string(), z.unknown()).catch({}),
});
const list = z.object({ items: z.array(z.unknown()) });

export function unreadable(source: Source, seen: string, offset?: number): DiagnosedError {
  const line = offset === undefined ? '' : `, line ${source.text.slice(0, offset).split(/\r\n?|\n/).length}`;
  return new DiagnosedError(diagnose(source.unreadable, seen, { place: source.name + line }));
}

/** The parser knows no lone carriage return. Offsets stay as they are. */
export function withLineFeeds(text: string): string {
  return text.replace(/\r(?!\n)/g, '\n');
}

/** Unlike `parseYaml`, keeps each node's offsets for editing, and takes a file as long as a real Bundles. */
export function parseDocuments(source: Source): { document: Document; value: unknown }[] {
  const invalid = (message: string, offset?: number): DiagnosedError =>
    unreadable(source, `It is not valid YAML or JSON: ${shown(message)}.`, offset);
  const options = { merge: true, prettyErrors: false, logLevel: 'error' } as const;
  return parseAllDocuments(withLineFeeds(source.text), options).map((document) => {
    const [error] = document.errors;
    if (error) throw invalid(error.message, error.pos[0]);
    try {
      visit(document, {
        Scalar(_, node) {
          // An unquoted 1.30 is not 1.3.
          if (typeof node.value === 'number') node.value = node.source;
        },
      });
      return { document, value: document.toJS() };
    } catch (cause) {
      throw invalid((cause as Error).message);
    }
  });
}

/** The EKS Anywhere objects of a file, whether bare, in several documents or in lists. */
export function eksAnywhereObjects(source: Source): KubernetesObject[] {
  return parseDocuments(source).flatMap(({ document, value }, index) => {
    const items = list.safeParse(value).data?.items;
    const candidates = items?.map((item, at) => ({ value: item, path: ['items', at] })) ?? [{ value, path: [] }];
    return candidates.flatMap((candidate) => {
      const { apiVersion = '', kind = '', spec = {} } = header.safeParse(candidate.value).data ?? {};
      const ours = apiVersion.startsWith(`${group}/`);
      for (const [expected, field] of Object.entries(telltales)) {
        if (!(field in spec) || (ours && kind === expected)) continue;
        const found = `kind "${shown(kind)}" and apiVersion "${shown(apiVersion)}"`;
        const seen = `What looks like a ${expected} of ${group} has ${found}.`;
        throw unreadable(source, seen, nearestOffset(document, [...candidate.path, 'kind']));
      }
      return ours ? [{ ...candidate, kind, document, index }] : [];
    });
  });
}

export function parseObject<T>(source: Source, object: KubernetesObject, schema: z.ZodType<T>): T {
  const result = schema.safeParse(object.value);
  if (result.success) return result.data;
  const { path = [], message } = result.error.issues[0] ?? {};
  const seen = `A ${object.kind} has no usable ${z.core.toDotPath(path)} (${message}).`;
  throw unreadable(source, seen, nearestOffset(object.document, [...object.path, ...path]));
}

function nearestOffset(document: Document, path: PropertyKey[]): number | undefined {
  const node = document.getIn(path, true);
  if (isNode(node)) return node.range?.[0];
  return path.length > 0 ? nearestOffset(document, path.slice(0, -1)) : undefined;
}
