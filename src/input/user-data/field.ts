import type * as z from 'zod';
import type { DiagnosisId } from '../../diagnoses/catalogue/index.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { isMapping } from '../../system/mapping.ts';
import { InputError, LimitError, shown } from '../text.ts';
import { type Dialect, type KeyPath, parseYaml } from '../yaml.ts';
import { describeIssue, isGiven } from './schemas.ts';

const mostUnknownKeys = 20;

/** The document that a field is in. A problem with no ID of its own gets `generalId`. TOML gives no lines. */
type Origin = { report: Report; generalId: DiagnosisId; lineOf?: (path: KeyPath) => string };

/** A value in a parsed document. It reports problems under its own place. */
export class Field {
  readonly value: unknown;
  readonly report: Report;
  readonly #origin: Origin;
  readonly #path: KeyPath;

  constructor(value: unknown, origin: Origin, path: KeyPath = []) {
    this.value = value ?? undefined;
    this.report = origin.report;
    this.#origin = origin;
    this.#path = path;
  }

  /** A key may be a misplaced secret, so each goes through `shown`. */
  get place(): string {
    const steps = this.#path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${shown(step)}`));
    return [this.#origin.lineOf?.(this.#path), steps.join('').replace(/^\./, '')].filter(Boolean).join(', ');
  }

  get isGiven(): boolean {
    return isGiven(this.value);
  }

  /** Goes down a path, whether or not anything is there. */
  at(...path: KeyPath): Field {
    return new Field(path.reduce(childOf, this.value), this.#origin, [...this.#path, ...path]);
  }

  items(): Field[] {
    return Array.isArray(this.value) ? this.value.map((_, index) => this.at(index)) : [];
  }

  keys(): string[] {
    return isMapping(this.value) ? Object.keys(this.value) : [];
  }

  unknownKeys(known: string[]): string[] {
    const unknown = this.keys().filter((key) => !known.includes(key));
    return unknown.slice(0, mostUnknownKeys);
  }

  /** Gives the schema's output, or reports every issue and gives undefined. A place gets only its first problem. */
  parse<Output>(schema: z.ZodType<Output>, generalId = this.#origin.generalId): Output | undefined {
    // Each schema runs only a few times, so compiling it would cost more than it saves.
    const result = schema.safeParse(this.value, { reportInput: true, jitless: true });
    for (const issue of result.error?.issues ?? []) {
      const { seen, id = generalId, cure, isWarning } = describeIssue(issue);
      const field = this.at(...(issue.path as KeyPath));
      if (isWarning) field.warn(seen, cure, id);
      else field.refuseOnce(id, seen, cure);
    }
    return result.data;
  }

  invalid(seen: string, cure?: string): undefined {
    return this.refuse(this.#origin.generalId, seen, cure);
  }

  refuse(id: DiagnosisId, seen: string, cure?: string): undefined {
    return this.report.add('problems', id, this.place, seen, cure);
  }

  /** Says nothing if this field has a problem already. */
  refuseOnce(id: DiagnosisId, seen: string, cure?: string): void {
    const { place } = this;
    if (!this.report.problems.some((problem) => problem.place === place)) this.refuse(id, seen, cure);
  }

  warn(seen: string, cure?: string, id: DiagnosisId = 'user-data-ignored'): void {
    this.report.add('warnings', id, this.place, seen, cure);
  }
}

function childOf(parent: unknown, step: string | number): unknown {
  if (typeof step === 'number') return Array.isArray(parent) ? parent[step] : undefined;
  return isMapping(parent) && Object.hasOwn(parent, step) ? parent[step] : undefined;
}

const mostDiagnoses = 100;

/** What is wrong with one user-data. Readers add to it and go on, so that every problem is reported at once. */
export class Report {
  readonly problems: Diagnosis[] = [];
  readonly warnings: Diagnosis[] = [];
  /** The documents that other programs will read: Bottlerocket's TOML, and kubeadm's configs by their kind. */
  readonly documents = new Map<string, Field>();

  /** An empty place stands for the whole input. */
  add(to: 'problems' | 'warnings', id: DiagnosisId, place: string, seen: string, cure?: string): undefined {
    const added = diagnose(id, seen, { place: place || 'the whole input', ...(cure && { cure }) });
    const isNew = !this[to].some((other) => other.place === added.place && other.seen === seen);
    if (isNew && this[to].length < mostDiagnoses) this[to].push(added);
  }

  /** Runs `read`, and records its InputError as a problem in the text called `name`. The input itself has no name. */
  attempt<Value>(name: string, read: () => Value): Value | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const place = error.line ? `${name} line ${error.line}`.trim() : name;
      if (error instanceof LimitError) return this.add('problems', 'user-data-too-large', place, error.message);
      const cure = error.line ? 'Correct that line, or the one before it.' : undefined;
      return this.add('problems', 'user-data-unreadable', place, error.message, cure);
    }
  }

  /** The documents of a YAML text, or undefined if it cannot be read. */
  readYaml(name: string, dialect: Dialect, read: () => string): Field[] | undefined {
    const documents = this.attempt(name, () => parseYaml(read(), dialect));
    return documents?.map((document) => {
      const lineOf = (path: KeyPath) => `${name} line ${document.lineOf(path)}`.trim();
      return new Field(document.value, { report: this, generalId: 'user-data-invalid', lineOf });
    });
  }
}
