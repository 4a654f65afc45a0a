import { diagnose } from '../../diagnoses/diagnosis.ts';
import { type Finding, fine, found, skipped, warning } from '../finding.ts';
import { judgeValidity, type Validity } from '../node/clock.ts';

/** `unreached` names the servers whose certificates could not be read. */
export type ClusterCertificates = { certificates: Validity[]; unreached: string[] };

const day = 86_400_000;
const soon = 30 * day;

export function checkExpiry({ certificates, unreached }: ClusterCertificates): Finding[] {
  const unseen = unreached.length > 0 ? [skipped(`Not seen: no direct connection to ${unreached.join(', ')}.`)] : [];
  return [judgeExpiry(certificates, new Date()), ...unseen];
}

function judgeExpiry(certificates: Validity[], time: Date): Finding {
  const [first] = certificates.toSorted((a, b) => a.to.getTime() - b.to.getTime());
  if (!first) throw new Error('No certificate could be read.');
  const invalid = judgeValidity(certificates, time);
  if (invalid) return invalid;
  const left = first.to.getTime() - time.getTime();
  const expiry = `${first.name} expires on ${first.to.toISOString().slice(0, 10)}`;
  if (left > soon) return fine(`${expiry}, first of ${certificates.length}.`);
  const problem = diagnose('certificate-near-expiry', `${expiry}, in ${left < day ? 'less than a day' : days(left)}.`);
  return left < day ? found(problem) : warning(problem);
}

function days(duration: number): string {
  return new Intl.NumberFormat('en', { style: 'unit', unit: 'day', unitDisplay: 'long' }).format(
    Math.floor(duration / day),
  );
}
