import type { CureAction } from './actions.ts';
import { type CatalogueEntry, catalogue, type DiagnosisId } from './catalogue/index.ts';

export type Diagnosis = {
  id: DiagnosisId;
  /** What was observed. Never holds a secret. */
  seen: string;
  /** What a pod that is not ours printed. It may hold any secret, so only `status` and `doctor` show it. */
  excerpt?: string;
  cure: string;
  /** What carries the cure out, where a command can. */
  action?: CureAction;
  /** Where in a file the problem is, for problems with input. */
  place?: string;
  /** `seen` is in the words of a node, which may lie. */
  reported?: true;
};

export type Details = Partial<Pick<Diagnosis, 'cure' | 'place' | 'action' | 'excerpt'>>;

export function diagnose(id: DiagnosisId, seen: string, details: Details = {}): Diagnosis {
  const { cure, action }: CatalogueEntry = catalogue[id];
  // The catalogue's action belongs to the catalogue's cure.
  const usual = action && !details.cure ? { action } : {};
  return { id, seen, cure, ...usual, ...details };
}

export function isSymptom({ id, cure }: Diagnosis): boolean {
  // A state file may hold an ID of a later release.
  const entry: CatalogueEntry | undefined = catalogue[id];
  // A symptom gets a cure other than the catalogue's only once its cause has been found.
  return entry?.isSymptom === true && cure === entry.cure;
}

export function oneLine({ id, place, seen }: Diagnosis): string {
  return `[${id}] ${place ? `${place}: ` : ''}${seen.replace(/\s*\n\s*/g, ' | ')}`;
}

/** An error whose cause is understood. */
export class DiagnosedError extends Error {
  readonly diagnosis: Diagnosis;

  constructor(diagnosis: Diagnosis, options?: ErrorOptions) {
    super(oneLine(diagnosis), options);
    this.diagnosis = diagnosis;
  }
}

/** Something outside must change first. It costs no attempt, and the step looks again. */
export class BlockedError extends DiagnosedError {}

/** No further attempt could work. */
export class FatalError extends DiagnosedError {}
