import type { Diagnosis } from '../diagnoses/diagnosis.ts';
import type { Entry, Need, Sources } from './evidence.ts';
import { couldNotTell, type Finding, type Findings } from './finding.ts';

export type NamedFinding = Finding & { name: string };

/** A finding as `doctor` and `preflight` report it. */
export type CheckResult = {
  name: string;
  /** `unknown` is a check that could not tell. */
  result: 'ok' | 'problem' | 'warning' | 'skipped' | 'unknown';
  evidence: string;
  diagnosis?: Diagnosis;
  /** What kept an `unknown` check from its evidence. */
  cause?: Diagnosis;
};

/** Wraps the wait for one check, for example to limit its time. */
type Supervise = (findings: Promise<Findings>, name: string) => Promise<Findings>;

/** Runs, side by side, each check whose evidence the sources have. A check that throws could not tell. */
export async function runChecks(entries: Entry[], sources: Sources, supervise?: Supervise): Promise<NamedFinding[]> {
  const running = entries.map(async (entry) => {
    const work = runEntry(entry, sources).catch(couldNotTell);
    const findings = await (supervise?.(work, entry.name) ?? work);
    return [findings].flat().map((finding) => ({ ...finding, name: entry.name }));
  });
  return (await Promise.all(running)).flat();
}

async function runEntry<Kind extends Need>({ needs, check }: Entry<Kind>, sources: Sources): Promise<Findings> {
  const source: Sources[Kind] = sources[needs];
  return source?.(check) ?? [];
}

export function resultOf(finding: NamedFinding): CheckResult {
  const { name, evidence } = finding;
  if (finding.result === 'could-not-tell') return { name, result: 'unknown', evidence, cause: finding.cause };
  if ('problem' in finding) return { name, result: finding.result, evidence, diagnosis: finding.problem };
  return { name, result: finding.result === 'fine' ? 'ok' : 'skipped', evidence };
}
