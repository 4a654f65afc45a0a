import type { DiagnosisId } from '../../diagnoses/catalogue.ts';
import { isMapping } from '../../system/mapping.ts';
import { shown } from '../text.ts';
import type { KeyPath, ParsedYaml } from '../yaml.ts';
import { Findings } from './findings.ts';
import { isBootstrapToken } from './token.ts';

const mostOthers = 20;

type Origin = { findings: Findings; wrongType: DiagnosisId; placeOf(path: KeyPath): string };

/**
 * A value in a parsed document that knows its place. Asking for a type gives the value, or reports why not and gives
 * undefined. Unlike a schema for the whole document, one bad value hides no other, and no value is ever quoted.
 */
export class Field {
  readonly value: unknown;
  readonly #origin: Origin;
  readonly #path: KeyPath;

  constructor(value: unknown, origin: Origin, path: KeyPath = []) {
    this.value = value ?? undefined;
    this.#origin = origin;
    this.#path = path;
  }

  static ofYaml({ value, lineOf }: ParsedYaml, name: string, findings: Findings): Field {
    const placeOf = (path: KeyPath) => [`${name} line ${lineOf(path)}`.trim(), dotted(path)].filter(Boolean).join(', ');
    return new Field(value, { findings, wrongType: 'user-data-invalid', placeOf });
  }

  get place(): string {
    return this.#origin.placeOf(this.#path);
  }

  /** Go writes an unset string as an empty one. */
  get isGiven(): boolean {
    return this.value !== undefined && this.value !== '';
  }

  at(key: string, ...deeper: string[]): Field {
    const mapping = this.#mapping();
    const child = this.#child(key, Object.hasOwn(mapping, key) ? mapping[key] : undefined);
    return deeper.reduce((field, next) => field.at(next), child);
  }

  entries(): [string, Field][] {
    return Object.entries(this.#mapping()).map(([key, value]) => [key, this.#child(key, value)]);
  }

  /** The first few keys that are not among the known ones. */
  others(known: string[]): Field[] {
    const unknown = this.entries().filter(([key]) => !known.includes(key));
    return unknown.slice(0, mostOthers).map(([, field]) => field);
  }

  items(): Field[] {
    const list = this.#typed(Array.isArray(this.value) ? this.value : undefined, 'a list') ?? [];
    return list.map((value, index) => this.#child(index, value));
  }

  text(): string | undefined {
    return this.#typed(typeof this.value === 'string' ? this.value : undefined, 'a string') || undefined;
  }

  requiredText(): string | undefined {
    return this.isGiven ? this.text() : this.invalid('It is missing or empty.');
  }

  boolean(): boolean | undefined {
    return this.#typed(typeof this.value === 'boolean' ? this.value : undefined, 'true or false');
  }

  token(): string | undefined {
    if (!this.isGiven) return undefined;
    if (typeof this.value === 'string' && isBootstrapToken(this.value)) return this.value;
    return this.refuse('token-malformed', 'It is not a bootstrap token.');
  }

  /** Reports that the value is not of the wanted type. */
  mustBe(wanted: string): undefined {
    const quoted = typeof this.value === 'string' && /^(?:true|false|-?\d{1,9})$/.test(this.value);
    const unquote = quoted && /^(?:true|a whole)/.test(wanted) ? ', without quotes' : '';
    return this.invalid(`It is ${typeName(this.value)}, but must be ${wanted}.`, `Make it ${wanted}${unquote}.`);
  }

  invalid(seen: string, cure?: string): undefined {
    return this.refuse(this.#origin.wrongType, seen, cure);
  }

  refuse(id: DiagnosisId, seen: string, cure?: string): undefined {
    return this.#origin.findings.refuse(id, this.place, seen, cure);
  }

  warn(seen: string, cure?: string): undefined {
    return this.#origin.findings.warn('user-data-ignored', this.place, seen, cure);
  }

  #mapping(): Record<string, unknown> {
    return this.#typed(isMapping(this.value) ? this.value : undefined, 'a mapping') ?? {};
  }

  #typed<Value>(value: Value | undefined, wanted: string): Value | undefined {
    return value === undefined && this.value !== undefined ? this.mustBe(wanted) : value;
  }

  #child(step: string | number, value: unknown): Field {
    // What is missing under a value of the wrong type is not worth a report of its own.
    const isOrphan = typeof step === 'string' && this.value !== undefined && !isMapping(this.value);
    const origin = isOrphan ? { ...this.#origin, findings: new Findings() } : this.#origin;
    return new Field(value, origin, [...this.#path, step]);
  }
}

export function dotted(path: KeyPath): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${shown(step)}`));
  return steps.join('').replace(/^\./, '');
}

function typeName(value: unknown): string {
  if (value === undefined) return 'empty';
  if (Array.isArray(value)) return 'a list';
  if (isMapping(value)) return 'a mapping';
  if (value instanceof Date) return 'a date';
  if (typeof value === 'object') return 'binary data';
  return typeof value === 'bigint' ? 'a number' : `a ${typeof value}`;
}
