import { isIPv6 } from 'node:net';
import * as z from 'zod';
import type { DiagnosisId } from '../../diagnoses/catalogue/index.ts';
import { isMapping } from '../../system/mapping.ts';
import { isBootstrapToken } from './token.ts';

/** What a rule adds to its message. Without an ID, a problem gets the general one of its document. */
export type Details = { id?: DiagnosisId; cure?: string; isWarning?: boolean };

/** Reports a problem from inside a transform. `seen` may quote input only through `shown`. */
export function refuse(context: z.RefinementCtx, seen: string, details: Details = {}): never {
  context.addIssue({ code: 'custom', message: seen, params: details });
  return z.NEVER;
}

/** Go writes an unset value as null, and an unset string as an empty one. */
export function isGiven(value: unknown): boolean {
  return value !== undefined && value !== null && value !== '';
}

/** `z.object` alone would also accept a TOML date or YAML's binary data. */
export const anyMapping = z.record(z.string(), z.unknown());

/** A mapping that may be left out. It then counts as empty, so each required key is reported under its own name. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.preprocess((value) => value ?? {}, anyMapping.pipe(z.object(shape) as z.ZodType<Output<Shape>, Input>));
}

type Output<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;
type Input = z.output<typeof anyMapping>;

/** A list that may be left out. */
export function listOf<Item extends z.ZodType>(item: Item) {
  return z.preprocess((value) => value ?? [], z.array(item));
}

export const anything = z.unknown().optional();

export const optionalText = z
  .string()
  .nullish()
  .transform((text) => text || undefined);

export const requiredText = optionalText.transform((text, context) => {
  return text ?? refuse(context, 'It is missing or empty.');
});

export const optionalToken = anything.transform((value, context) => {
  if (!isGiven(value)) return undefined;
  if (typeof value === 'string' && isBootstrapToken(value)) return value;
  return refuse(context, 'It is not a bootstrap token.', { id: 'token-malformed' });
});

/** Gives `host:port`. The message does not quote the text, since a URL may hold a password. */
export function endpoint(defaultPort: number) {
  return requiredText.transform((text, context) => {
    return hostAndPort(text, defaultPort) ?? refuse(context, 'It is not a host or host:port.');
  });
}

/** `host`, `host:port`, an IPv6 address with or without brackets, or an https URL, as `host:port`. */
function hostAndPort(text: string, defaultPort: number): string | undefined {
  if (text.length > 300) return undefined;
  if (isIPv6(text)) return `[${text}]:${defaultPort}`;
  const [, scheme, host, port] = /^(https:\/\/)?(\[[^\]]+\]|\w[\w.-]*)(?::(\d{1,5}))?\/?$/.exec(text) ?? [];
  if (!host || (host.startsWith('[') && !isIPv6(host.slice(1, -1)))) return undefined;
  const number = Number(port ?? (scheme ? 443 : defaultPort));
  return isPort(number) ? `${host}:${number}` : undefined;
}

export function isPort(value: unknown): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= 1 && value <= 65535;
}

export function refuseType(context: z.RefinementCtx, value: unknown, wanted: string): never {
  const { seen, cure } = wrongType(value, wanted);
  return refuse(context, seen, { cure });
}

export function describeIssue(issue: z.core.$ZodIssue): Details & { seen: string } {
  if (issue.code === 'invalid_type') return wrongType(issue.input, typeNames[issue.expected] ?? issue.expected);
  if (issue.code === 'invalid_key' && issue.issues[0]) {
    const description = describeIssue(issue.issues[0]);
    return { ...description, seen: description.seen.replace(/^It is/, 'This key is') };
  }
  return { seen: issue.message, ...(issue.code === 'custom' && issue.params) };
}

const typeNames: Record<string, string> = {
  string: 'a string',
  boolean: 'true or false',
  bigint: 'a whole number',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

/** Describes a value of the wrong type without quoting it. */
function wrongType(value: unknown, wanted: string): { seen: string; cure: string } {
  const isQuotedLiteral = typeof value === 'string' && /^(?:true|false|-?\d{1,9})$/.test(value);
  const wantsLiteral = /^(?:true|a whole)/.test(wanted);
  const unquote = isQuotedLiteral && wantsLiteral ? ', without quotes' : '';
  return { seen: `It is ${typeName(value)}, but must be ${wanted}.`, cure: `Make it ${wanted}${unquote}.` };
}

function typeName(value: unknown): string {
  if (value === undefined || value === null) return 'empty';
  if (Array.isArray(value)) return 'a list';
  if (isMapping(value)) return 'a mapping';
  if (value instanceof Date) return 'a date';
  if (typeof value === 'object') return 'binary data';
  return typeof value === 'bigint' ? 'a number' : `a ${typeof value}`;
}
