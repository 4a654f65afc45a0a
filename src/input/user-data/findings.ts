import type { DiagnosisId } from '../../diagnoses/catalogue.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { InputError, LimitError } from '../text.ts';

const mostFindings = 100;

/** What is wrong with one user-data. Readers add to it and go on, so that every problem is reported at once. */
export class Findings {
  readonly problems: Diagnosis[] = [];
  readonly warnings: Diagnosis[] = [];

  refuse(id: DiagnosisId, place: string, seen: string, cure?: string): undefined {
    add(this.problems, diagnose(id, seen, { place, ...(cure && { cure }) }));
  }

  warn(id: DiagnosisId, place: string, seen: string, cure?: string): undefined {
    add(this.warnings, diagnose(id, seen, { place, ...(cure && { cure }) }));
  }

  /** Runs `read`, and records its InputError as a problem in the text called `name`. The input itself has no name. */
  attempt<Value>(name: string, read: () => Value): Value | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const place = error.line ? `${name} line ${error.line}`.trim() : name || 'the whole input';
      if (error instanceof LimitError) return this.refuse('user-data-too-large', place, error.message);
      const cure = error.line ? 'Correct that line, or the one before it.' : undefined;
      return this.refuse('user-data-unreadable', place, error.message, cure);
    }
  }
}

function add(list: Diagnosis[], found: Diagnosis): void {
  const isNew = !list.some(({ place, seen }) => place === found.place && seen === found.seen);
  if (isNew && list.length < mostFindings) list.push(found);
}
