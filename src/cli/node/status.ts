import { setTimeout as sleep } from 'node:timers/promises';
import { redrawScreen } from '../../redaction/exit.ts';
import { readStatus, type Status } from '../../run/status.ts';
import {
  complain,
  exitCodes,
  heightOf,
  paint,
  print,
  printJson,
  printJsonLine,
  type Screen,
  terminalScreen,
} from '../output.ts';
import { describeStatus } from './status-text.ts';

const noStatus = {
  missing: 'No run has started on this node. `bootstrapctl doctor` works without one.',
  torn: 'state.json cannot be read. The next run replaces it; `bootstrapctl doctor` works without it.',
  'too-new': 'state.json was written by a later release.',
};

export async function status({ json, watch }: { json?: boolean; watch?: boolean }): Promise<number> {
  let shown = '';
  for (;;) {
    const current = await readStatus();
    if (typeof current === 'string') {
      complain(noStatus[current]);
      return exitCodes.problem;
    }
    const line = JSON.stringify(current);
    if (watch && !json && process.stdout.isTTY) shown = redraw(current, shown);
    else if (line !== shown) {
      if (!json) print([...(shown ? [''] : []), ...describeStatus(current, Date.now())]);
      else if (watch) printJsonLine(current);
      else printJson(current);
      shown = line;
    }
    const isOver = current.state === 'succeeded' || current.state === 'failed' || !current.alive;
    if (!watch || isOver) return isFine(current) ? exitCodes.fine : exitCodes.problem;
    await sleep(250);
  }
}

/** Returns what the terminal now shows. */
function redraw(current: Status, shown: string): string {
  // A terminal whose size was never set reports zeros.
  const screen = terminalScreen();
  const lines = fitStatus(current, Date.now(), screen);
  const text = lines.join('\n');
  if (text !== shown) redrawScreen(process.stdout, lines);
  return text;
}

function isFine({ state, alive }: Status): boolean {
  return state === 'succeeded' || (state === 'running' && alive);
}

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
