import { setMaxListeners } from 'node:events';
import { type Finding, runCheck, tooLate } from '../checks/finding.ts';
import { checks, type Entry } from '../checks/registry.ts';
import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import { readNodeUserData } from '../node/input.ts';
import type { Machine, Senses } from '../node/machine.ts';
import { profileOf } from '../node/profile.ts';
import { formatDuration } from '../system/duration.ts';
import { silentLog } from '../system/log.ts';
import { startDeadline, unlessAborted } from '../system/poll.ts';
import { type MemberRow, memberRows } from './members.ts';

export type CheckResult = {
  name: string;
  /** `unknown` is a check that could not tell. */
  result: 'ok' | 'problem' | 'skipped' | 'unknown';
  evidence: string;
  diagnosis?: Diagnosis;
};

export type Examination = {
  /** Every check could tell, and none found a problem. */
  ok: boolean;
  /** Every check could tell. */
  complete: boolean;
  checks: CheckResult[];
  members: MemberRow[];
};

export const defaultTimeout = 10_000;

/** One cause can stop many checks. These are reported under the check that is about them. */
const homes: Record<string, string> = { 'token-expired': 'token', 'endpoint-unreachable': 'endpoint' };

/** Runs every check side by side, each for at most `timeout`. It only reads, and needs no run. */
export async function examine(senses: Senses, timeout = defaultTimeout, entries = checks): Promise<Examination> {
  const input = readNodeUserData(senses);
  const profile = profileOf(senses, input?.ok ? input.userData : undefined);
  const limit = new AbortController();
  // Every check shares the signal, and Node would warn of that among the results.
  setMaxListeners(0, limit.signal);
  const cancelDeadline = startDeadline(timeout, () => limit.abort());
  const machine = { ...senses, profile, signal: limit.signal, log: silentLog };
  const findings = await Promise.all(entries.map((entry) => findInTime(entry, machine, timeout)));
  cancelDeadline();

  const results = withoutEchoes(findings.map(resultOf));
  const survey = findings.find((finding) => finding.survey)?.survey;
  return {
    ok: results.every(({ result }) => result === 'ok' || result === 'skipped'),
    complete: results.every(({ result }) => result !== 'unknown'),
    checks: results,
    members: survey ? memberRows(survey) : [],
  };
}

async function findInTime(
  { name, check }: Entry,
  machine: Machine,
  timeout: number,
): Promise<Finding & { name: string }> {
  const late = tooLate(`It had no answer within ${formatDuration(timeout)}.`);
  const finding = await unlessAborted(runCheck(check, machine), machine.signal).catch(() => late);
  return { ...finding, name };
}

function resultOf(finding: Finding & { name: string }): CheckResult {
  const { name, evidence } = finding;
  if (finding.result === 'problem') return { name, result: 'problem', evidence, diagnosis: finding.problem };
  if (finding.result !== 'could-not-tell')
    return { name, result: finding.result === 'fine' ? 'ok' : 'skipped', evidence };
  // What kept a check from its input is itself a problem, if it was seen and not merely waited for.
  const diagnosis = finding.isLate ? undefined : finding.cause;
  return diagnosis ? { name, result: 'problem', evidence, diagnosis } : { name, result: 'unknown', evidence };
}

function withoutEchoes(results: CheckResult[]): CheckResult[] {
  return results.map((result) => {
    const id = result.diagnosis?.id;
    if (!id) return result;
    const alike = results.filter(({ diagnosis }) => diagnosis?.id === id);
    const home =
      alike.find(({ name }) => name === homes[id]) ?? alike.find(({ evidence }) => evidence === result.evidence);
    return !home || home === result ? result : { name: result.name, result: 'skipped', evidence: `See ${home.name}.` };
  });
}
