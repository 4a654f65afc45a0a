import type { Status } from '../run/status.ts';
import { paint } from './output.ts';
import { heightOf, type Screen } from './screen.ts';
import { describeStatus } from './status-text.ts';

/** Evidence ends with the cause, so most of what is kept is its end. */
const evidenceKept = { start: 60, end: 140 };

/** The status on one screen, so that the diagnosis at its top never scrolls away. The least useful parts go first. */
export function fitStatus(status: Status, time: number, { rows, columns }: Screen): string[] {
  // The last row is the cursor's.
  const fits = (lines: string[]): boolean => heightOf(lines, columns) < rows;
  const whole = describeStatus(status, time);
  if (fits(whole)) return whole;

  const done = status.steps.filter(({ state }) => state === 'done');
  const footer = paint(
    'dim',
    `${done.length} of ${status.steps.length} steps are done. Without --watch, all is shown.`,
  );
  const active = { ...status, steps: status.steps.filter(({ state }) => state !== 'done' && state !== 'pending') };
  let lines = describeStatus(active, time);
  if (!fits([...lines.slice(0, endOfDiagnosis(lines)), footer]))
    lines = describeStatus(withShortEvidence(active), time);
  if (!fits([...lines.slice(0, endOfDiagnosis(lines)), footer])) lines = lines.map(withoutCommand);
  while (lines.length > 1 && !fits([...lines, footer])) lines.pop();
  return [...lines, footer];
}

/** The headline and the diagnosis are the first two paragraphs. */
function endOfDiagnosis(lines: string[]): number {
  return lines.indexOf('', lines.indexOf('') + 1);
}

/** Half a command must not be shown, as someone would paste it. */
function withoutCommand(line: string): string {
  return line.replace(/^( +Run: +).{160,}/, '$1(too long for this screen; see `status` without --watch)');
}

function withShortEvidence(status: Status): Status {
  const { diagnosis } = status;
  if (!diagnosis) return status;
  const text = [diagnosis.seen, diagnosis.excerpt]
    .filter(Boolean)
    .join('\n')
    .replace(/\s*\n\s*/g, ' | ');
  const { start, end } = evidenceKept;
  const seen = text.length > start + end ? `${text.slice(0, start)} … ${text.slice(-end)}` : text;
  return { ...status, diagnosis: { ...diagnosis, seen, excerpt: undefined } };
}
