import { kubeletCredentialFiles } from '../bottlerocket/kubelet-files.ts';
import { persistentPaths } from '../bottlerocket/paths.ts';
import { now } from '../engine/record.ts';
import { act } from '../engine/step.ts';
import type { Action, Step } from '../node/step.ts';

const disable: Action = act('the host to stop this container', (writers) => writers.host.disableContainer(writers));

/** This step is never done. The proof that the host has acted is the SIGTERM that ends the process. */
export const disableContainer: Step = { name: 'disable-container', look: () => disable };

export const finish: Step = {
  name: 'finish',
  look({ files, state }) {
    if (state.succeededAt && files.exists(persistentPaths.ranMarker)) return disable;
    return act('recording success', async (writers) => {
      const { host, disk, record, log } = writers;
      // Neither the host nor the kubelet syncs what it stores, and the record must not outlast what it rests on.
      await host.sync(writers);
      disk.flush(kubeletCredentialFiles(files));
      record({ succeededAt: state.succeededAt ?? now() });
      // If the stock image is put back, this marker keeps it from bootstrapping again.
      disk.write(persistentPaths.ranMarker, '');
      disk.discard(persistentPaths.token);
      log.info('This node is bootstrapped.');
    });
  },
};
