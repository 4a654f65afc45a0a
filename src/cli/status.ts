import { setTimeout as sleep } from 'node:timers/promises';
import { redrawScreen } from '../redaction/exit.ts';
import { readStatus, type Status } from '../run/status.ts';
import { complain, exitCodes, print, printJson, printJsonLine } from './output.ts';
import { terminalScreen } from './screen.ts';
import { fitStatus } from './status-screen.ts';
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
