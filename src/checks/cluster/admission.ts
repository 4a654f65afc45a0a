import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import { formatDuration } from '../../system/units.ts';
import { type Finding, type Findings, fine, found, skipped, tooLate } from '../finding.ts';

/** A change of a Node that was tried without effect. The `gates` are the webhooks and policies that apply to it. */
export type DryRun = { what: string; gates: string[] } & (
  | { outcome: 'admitted' | 'no-right' }
  | { outcome: 'refused'; problem: Diagnosis }
  | { outcome: 'no-answer'; waited: number }
);

export function checkAdmission(dryRuns: DryRun[]): Findings {
  return dryRuns.length > 0 ? dryRuns.map(judgeDryRun) : fine('No webhook or policy applies to a new Node.');
}

function judgeDryRun(dryRun: DryRun): Finding {
  const gates = dryRun.gates.join(', ');
  switch (dryRun.outcome) {
    case 'admitted':
      return fine(`A dry run of ${dryRun.what} was admitted. These apply: ${gates}.`);
    case 'no-right':
      return skipped(`Not seen, for want of the right to patch Nodes: whether ${gates} let a Node be marked.`);
    case 'refused':
      return found(dryRun.problem);
    case 'no-answer':
      return tooLate(
        `A dry run of ${dryRun.what} got no answer within ${formatDuration(dryRun.waited)}. These apply: ${gates}. ` +
          'A webhook that hangs can take 30s to fail, so give --timeout 1m for its verdict.',
      );
  }
}
