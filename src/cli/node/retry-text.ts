import type { ClusterFlags } from '../../diagnoses/commands.ts';
import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import type { Assignment } from '../../input/settings/edit.ts';
import type { Status } from '../../run/status.ts';
import { describeDiagnosisIn, wrap } from '../output.ts';

export type RetryOutcome = {
  retried: boolean;
  was?: Status['state'];
  tokenId?: string;
  set?: Assignment[];
  /** The settings that the live run has from its flags, which come before config.yaml. */
  flagged?: string[];
  /** Why nothing was changed. */
  diagnosis?: Diagnosis;
};

export function describeRetry(outcome: RetryOutcome, cluster: ClusterFlags = {}): string[] {
  const { retried, was, tokenId, set = [], flagged = [], diagnosis } = outcome;
  if (diagnosis) return ['Nothing was changed.', '', ...describeDiagnosisIn(cluster, diagnosis)];
  if (was === 'succeeded') return ['This node is finished; there is nothing to retry.'];
  const settings = set.map(({ name, value }) => {
    const caveat = flagged.includes(name) ? `, but this run's --${name} comes before it` : '';
    return `config.yaml now has ${name}: ${value}${caveat}.`;
  });
  const next = retried
    ? 'Starting over, with the settings read again. Follow it with `bootstrapctl status --watch`.'
    : 'No run is alive. The host starts one within 45 seconds, if the container is enabled.';
  const sentences = [...settings, tokenId ? `Token ${tokenId} is saved. ${next}` : next];
  return sentences.flatMap((sentence) => wrap('', sentence));
}
