import { persistentPaths } from '../../bottlerocket/paths.ts';
import { nearest } from '../../input/nearest.ts';
import { readState } from '../../node/state.ts';
import { FileReader } from '../../system/files.ts';
import { formatEntry, readLog } from '../../system/log-file.ts';
import { complain, exitCodes, print, printJsonLine } from '../output.ts';

type Options = { follow?: boolean; step?: string; json?: boolean };

export async function logs({ follow, step, json }: Options): Promise<number> {
  const steps = await knownSteps();
  if (steps.length === 0 && !follow) {
    complain('There is no log: no run has started on this node.');
    return exitCodes.problem;
  }
  if (step && steps.length > 0 && !steps.includes(step)) {
    complain(`There is no step "${step}" on this node. Did you mean ${nearest(step, steps)}?`);
    return exitCodes.usage;
  }
  for await (const entry of readLog(persistentPaths.log, follow)) {
    if (step && entry.step !== step) continue;
    if (json) printJsonLine(entry);
    else print(formatEntry(entry));
  }
  return exitCodes.fine;
}

async function knownSteps(): Promise<string[]> {
  const state = readState(new FileReader(), persistentPaths.state);
  const names = new Set(typeof state === 'string' ? [] : state.steps.map(({ name }) => name));
  for await (const { step } of readLog(persistentPaths.log)) if (step) names.add(step);
  return [...names];
}
