import { setTimeout as sleep } from 'node:timers/promises';
import { readStatus, type Status } from '../run/status.ts';
import { complain, exitCodes, print, printJson } from './output.ts';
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
    const redraws = watch && !json && process.stdout.isTTY;
    if (redraws) process.stdout.write('\x1b[H\x1b[2J');
    const line = JSON.stringify(current);
    if (redraws || line !== shown) {
      if (!json) print([...(shown && !redraws ? [''] : []), ...describeStatus(current, Date.now())]);
      else if (watch) print(line);
      else printJson(current);
    }
    shown = line;
    const isOver = current.state === 'succeeded' || current.state === 'failed' || !current.alive;
    if (!watch || isOver) return isFine(current) ? exitCodes.fine : exitCodes.problem;
    await sleep(250);
  }
}

function isFine({ state, alive }: Status): boolean {
  return state === 'succeeded' || (state === 'running' && alive);
}
