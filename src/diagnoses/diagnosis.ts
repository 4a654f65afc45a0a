import { catalogue, type DiagnosisId } from './catalogue.ts';

export type Diagnosis = {
  id: DiagnosisId;
  /** What was observed. Never holds a secret. */
  seen: string;
  cure: string;
  /** The exact command that cures it, where there is one. */
  command?: string;
  /** Where in a file the problem is, for problems with input. */
  place?: string;
};

type Details = Partial<Pick<Diagnosis, 'cure' | 'command' | 'place'>>;

export function diagnose(id: DiagnosisId, seen: string, details: Details = {}): Diagnosis {
  return { id, seen, cure: catalogue[id].cure, ...details };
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

/** A command as it is typed on the node, from the admin or control container. */
export function onNode(command: string): string {
  return `apiclient exec kubeadm-bootstrap bootstrapctl ${command}`;
}
