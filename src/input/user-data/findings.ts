import type { DiagnosisId } from '../../diagnoses/catalogue.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { InputError, LimitError } from '../text.ts';

const mostFindings = 100;

/** What is wrong with one user-data. Readers add to it and go on, so that every problem is reported at once. */
export class Findings {
  readonly problems: Diagnosis[] = [];
  readonly warnings: Diagnosis[] = [];

  readonly #strict: boolean;

  constructor(strict: boolean) {
    this.#strict = strict;
  }

  refuse(id: DiagnosisId, place: string, seen: string, cure?: string): undefined {
    add(this.problems, diagnose(id, seen, { place, ...(cure && { cure }) }));
  }

  warn(id: DiagnosisId, place: string, seen: string, cure?: string): undefined {
    add(this.warnings, diagnose(id, seen, { place, ...(cure && { cure }) }));
  }

  /**
   * Records what kubeadm, the kubelet or Bottlerocket is expected to refuse. On a node it is only a warning: the real
   * program is there to decide, and its version may allow more than our copy of its rules.
   */
  foresee(id: DiagnosisId, place: string, seen: string, cure?: string): undefined {
    const isReported = this.problems.some((problem) => problem.place === place);
    if (isReported) return;
    if (this.#strict) this.refuse(id, place, seen, cure);
    else this.warn(id, place, seen, cure);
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
