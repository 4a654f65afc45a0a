import type { DiagnosisId } from '../../diagnoses/catalogue/index.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { InputError, LimitError } from '../text.ts';
import { type Dialect, type KeyPath, parseYaml } from '../yaml.ts';
import { Field } from './field.ts';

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
