import { checkUserData } from '../checks/node/inputs.ts';
import type { Entry } from '../checks/runner.ts';
import { readWithRulesAsWarnings } from '../input/user-data/rules/index.ts';
import type { Machine } from '../node/machine.ts';

/** `doctor` also applies other programs' rules. The registry cannot name them, because a run loads the registry. */
export function withUserDataRules(entry: Entry): Entry {
  if (entry.needs !== 'machine' || entry.check !== checkUserData) return entry;
  return { ...entry, check: (machine: Machine) => checkUserData(machine, readWithRulesAsWarnings) };
}
