import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { megabytes } from '../../system/units.ts';
import { describeMember, type MemberList, votersOf } from '../client/members.ts';
import type { Statuses } from '../client/survey.ts';
import { asVoter, type Installer } from './judge.ts';

const nearlyFull = 0.9;

/** An alarm, or another error that a member reports. Every member lists the alarms of all. */
export function troubleIn(installer: Installer, { list, statuses }: Statuses): Diagnosis | undefined {
  const reports = [...statuses.values()].flatMap((status) => status.errors.map((error) => ({ ...status, error })));
  const corrupt = reports.find(({ error }) => error.includes('alarm:CORRUPT'));
  if (corrupt) return diagnose('etcd-corrupt', `etcd has a CORRUPT alarm for ${raiserOf(corrupt.error, list)}.`);

  const full = reports.find(({ error }) => error.includes('alarm:NOSPACE'));
  if (full) {
    const seen = `etcd has a NOSPACE alarm from ${raiserOf(full.error, list)}. The database has ${megabytes(full.dbSize)}.`;
    const [through] = votersOf(list)
      .filter(({ id }) => statuses.has(id))
      .map(asVoter);
    const voters = votersOf(list).map(asVoter);
    const action = { kind: 'free-etcd-space', installer, revision: full.revision, through, voters } as const;
    return diagnose('etcd-no-space', seen, { action });
  }
  // A missing leader has diagnoses of its own, which say more.
  const other = reports.find(({ error }) => !error.includes('no leader'));
  return other && diagnose('etcd-member-error', `Member ${other.memberId} reports: ${other.error}`);
}

function raiserOf(alarm: string, { members }: MemberList): string {
  const id = BigInt(/memberID:(\d+)/.exec(alarm)?.[1] ?? 0).toString(16);
  const member = members.find((listed) => listed.id === id);
  return member ? `member ${describeMember(member)}` : 'a member that is not listed';
}

/** How full the fullest member is. One member at its quota stops the writes of all. */
export function nearQuota({ statuses }: Statuses): { evidence: string; problem?: Diagnosis } {
  const measured = [...statuses].flatMap(([id, { dbSize: size, dbSizeQuota: quota = 0 }]) =>
    quota > 0 ? [{ id, size, quota, share: size / quota }] : [],
  );
  const [fullest] = measured.sort((a, b) => b.share - a.share);
  if (!fullest) return { evidence: 'Their quota could not be read.' };
  const { id, size, quota, share } = fullest;
  const evidence = `The database of member ${id} has ${megabytes(size)}, of a quota of ${megabytes(quota)}.`;
  return { evidence, problem: share >= nearlyFull ? diagnose('etcd-near-quota', evidence) : undefined };
}
