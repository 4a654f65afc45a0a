import type * as z from 'zod';
import type { DiagnosisId } from '../../diagnoses/catalogue.ts';
import { isMapping } from '../../system/mapping.ts';
import { shown } from '../text.ts';
import type { KeyPath, ParsedYaml } from '../yaml.ts';
import type { Findings } from './findings.ts';
import { type Details, isGiven, wrongType } from './schemas.ts';

const mostUnknownKeys = 20;

/** Each schema runs only a few times, so compiling it would cost more than it saves. */
const parseOptions = { reportInput: true, jitless: true };

const typeNames: Record<string, string> = {
  string: 'a string',
  boolean: 'true or false',
  bigint: 'a whole number',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

type Origin = { findings: Findings; generalId: DiagnosisId; placeOf(path: KeyPath): string };

/** A value in a parsed document, with its place. It turns a schema's issues into findings. */
export class Located {
  readonly value: unknown;
  readonly #origin: Origin;
  readonly #path: KeyPath;

  constructor(value: unknown, origin: Origin, path: KeyPath = []) {
    this.value = value ?? undefined;
    this.#origin = origin;
    this.#path = path;
  }

  static inYaml({ value, lineOf }: Pick<ParsedYaml, 'value' | 'lineOf'>, name: string, findings: Findings): Located {
    const placeOf = (path: KeyPath) => {
      const line = `${name} line ${lineOf(path)}`.trim();
      return path.length > 0 ? `${line}, ${dotted(path)}` : line;
    };
    return new Located(value, { findings, generalId: 'user-data-invalid', placeOf });
  }

  static inToml(value: unknown, findings: Findings): Located {
    return new Located(value, { findings, generalId: 'host-setting-invalid', placeOf: dotted });
  }

  get place(): string {
    return this.#origin.placeOf(this.#path);
  }

  get isGiven(): boolean {
    return isGiven(this.value);
  }

  /** Goes down a path, whether or not anything is there. */
  at(...path: KeyPath): Located {
    return new Located(path.reduce(childOf, this.value), this.#origin, [...this.#path, ...path]);
  }

  /** Gives the schema's output, or reports every issue and gives undefined. */
  parse<Output>(schema: z.ZodType<Output>): Output | undefined {
    const result = schema.safeParse(this.value, parseOptions);
    for (const issue of result.error?.issues ?? []) {
      const { seen, id, cure } = describe(issue);
      this.at(...(issue.path as KeyPath)).refuse(id ?? this.#origin.generalId, seen, cure);
    }
    return result.data;
  }

  /** Applies another program's rules. Their issues are foreseen problems or warnings. */
  check(schema: z.ZodType, generalId: DiagnosisId): void {
    for (const issue of schema.safeParse(this.value, parseOptions).error?.issues ?? []) {
      const { seen, id = generalId, cure, isWarning } = describe(issue);
      const field = this.at(...(issue.path as KeyPath));
      if (isWarning) field.warn(seen, { id, cure });
      else field.foresee(id, seen, cure);
    }
  }

  items(): Located[] {
    return Array.isArray(this.value) ? this.value.map((_, index) => this.at(index)) : [];
  }

  keys(): string[] {
    return isMapping(this.value) ? Object.keys(this.value) : [];
  }

  unknownKeys(known: string[]): string[] {
    const unknown = this.keys().filter((key) => !known.includes(key));
    return unknown.slice(0, mostUnknownKeys);
  }

  invalid(seen: string, cure?: string): undefined {
    return this.refuse(this.#origin.generalId, seen, cure);
  }

  refuse(id: DiagnosisId, seen: string, cure?: string): undefined {
    return this.#origin.findings.refuse(id, this.place, seen, cure);
  }

  foresee(id: DiagnosisId, seen: string, cure?: string): undefined {
    return this.#origin.findings.foresee(id, this.place, seen, cure);
  }

  warn(seen: string, { id = 'user-data-ignored', cure }: Details = {}): undefined {
    return this.#origin.findings.warn(id, this.place, seen, cure);
  }
}

function childOf(parent: unknown, step: string | number): unknown {
  if (typeof step === 'number') return Array.isArray(parent) ? parent[step] : undefined;
  return isMapping(parent) && Object.hasOwn(parent, step) ? parent[step] : undefined;
}

function describe(issue: z.core.$ZodIssue): Details & { seen: string } {
  if (issue.code === 'invalid_type') return wrongType(issue.input, typeNames[issue.expected] ?? issue.expected);
  if (issue.code === 'invalid_key' && issue.issues[0]) return describeKey(issue.issues[0]);
  return { seen: issue.message, ...(issue.code === 'custom' && issue.params) };
}

function describeKey(issue: z.core.$ZodIssue): Details & { seen: string } {
  const description = describe(issue);
  return { ...description, seen: description.seen.replace(/^It is/, 'This key is') };
}

/** A key may be a misplaced secret, so each goes through `shown`. */
function dotted(path: KeyPath): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${shown(step)}`));
  return steps.join('').replace(/^\./, '');
}
