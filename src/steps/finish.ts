import { existsSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { renderTimeout } from '../bottlerocket/host-settings.ts';
import { containerName, persistentPaths } from '../bottlerocket/paths.ts';
import type { Machine } from '../checks/machine.ts';
import { now } from '../engine/state.ts';
import { act, type Step, waiting } from '../engine/step.ts';
import { writeAtomically } from '../system/files.ts';

/** Never sees itself done: the proof that the host has acted is the SIGTERM that ends this process. */
export const disableContainer: Step<Machine> = {
  name: 'disable-container',
  look(context) {
    const label = 'the host to stop this container';
    return act(label, async () => {
      await context.host.send({ 'host-containers': { [containerName]: { enabled: false } } }, context);
      await sleep(renderTimeout, undefined, { signal: context.signal });
      return waiting(label);
    });
  },
};

export const finish: Step<Machine> = {
  name: 'finish',
  look(context) {
    const { journal } = context;
    if (journal.state.succeededAt && existsSync(persistentPaths.ranMarker)) return disableContainer.look(context);
    return act('recording success', () => {
      journal.update({ succeededAt: journal.state.succeededAt ?? now() });
      journal.save();
      // Should the stock image be put back, this keeps it from bootstrapping again.
      writeAtomically(persistentPaths.ranMarker, '');
      rmSync(persistentPaths.token, { force: true });
      context.log.info('This node is bootstrapped.');
    });
  },
};
