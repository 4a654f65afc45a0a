import { setTimeout as sleep } from 'node:timers/promises';
import { renderTimeout } from '../bottlerocket/host-settings.ts';
import { containerName, persistentPaths } from '../bottlerocket/paths.ts';
import { now } from '../engine/state.ts';
import { act, waiting } from '../engine/step.ts';
import type { Action, Step } from '../node/step.ts';

const awaited = 'the host to stop this container';

const disable: Action = act(awaited, async (hands) => {
  await hands.host.send({ 'host-containers': { [containerName]: { enabled: false } } }, hands);
  await sleep(renderTimeout, undefined, { signal: hands.signal });
  return waiting(awaited);
});

/** This step is never done. The proof that the host has acted is the SIGTERM that ends the process. */
export const disableContainer: Step = { name: 'disable-container', look: () => disable };

export const finish: Step = {
  name: 'finish',
  look({ files, state }) {
    if (state.succeededAt && files.exists(persistentPaths.ranMarker)) return disable;
    return act('recording success', ({ disk, record, log }) => {
      record({ succeededAt: state.succeededAt ?? now() });
      // If the stock image is put back, this marker keeps it from bootstrapping again.
      disk.write(persistentPaths.ranMarker, '');
      disk.discard(persistentPaths.token);
      log.info('This node is bootstrapped.');
    });
  },
};
