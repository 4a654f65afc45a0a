import type { Machine } from '../node/machine.ts';
import type { Check, Finding } from './finding.ts';

const shortestReuse = 3000;
const longestReuse = 30_000;
/** A check that takes long has met a large or busy cluster, so it is repeated less often. A cure should still show soon. */
const restPerWork = { fine: 50, problem: 10 };

type Answers = Map<Check<Machine>, { finding: Finding; until: number }>;

const answers = new WeakMap<Machine['network'], Answers>();

/** For a guard that asks the cluster much. A step looks many times a second, and gets the last answer for a while. */
export async function recentAnswer(check: Check<Machine>, machine: Machine): Promise<Finding> {
  const began = performance.now();
  const known: Answers = answers.get(machine.network) ?? new Map();
  answers.set(machine.network, known);
  const last = known.get(check);
  if (last && began < last.until) return last.finding;
  const finding = await check(machine);
  if (finding.result !== 'fine' && finding.result !== 'problem') return finding;
  const rest = Math.max(shortestReuse, restPerWork[finding.result] * (performance.now() - began));
  known.set(check, { finding, until: began + Math.min(longestReuse, rest) });
  return finding;
}
