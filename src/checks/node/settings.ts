import { readSettings } from '../../node/input.ts';
import type { Machine } from '../../node/machine.ts';
import { type Finding, fine, found, foundIn } from '../finding.ts';

export function checkSettings(machine: Machine): Promise<Finding> {
  return machine.host.kubernetes(machine).then((hostSettings) => {
    const { problems, overrides } = readSettings(machine, {}, hostSettings['node-labels']);
    // A setting that is given twice is no problem, since its last value applies.
    const problem = problems.find(({ id }) => id !== 'setting-repeated');
    return problem
      ? found(problem)
      : fine(`The host's API answers; ${overrides.length} of our settings are overridden.`);
  }, foundIn);
}
