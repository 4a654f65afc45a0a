import { nodeNameOf } from '../bottlerocket/kubelet.ts';
import { persistentPaths } from '../bottlerocket/paths.ts';
import { doubtFinished } from '../checks/finished.ts';
import { checkPrivileges } from '../checks/host.ts';
import type { Machine } from '../checks/machine.ts';
import { diagnose, FatalError } from '../diagnoses/diagnosis.ts';
import { now } from '../engine/state.ts';
import { blocked, done, type Step } from '../engine/step.ts';
import { stat } from '../system/files.ts';

/** Decides, before anything is written, whether this node is already finished. It records its answer. */
export const inspect: Step<Machine> = {
  name: 'inspect',
  async look(context) {
    const { journal } = context;
    const { problem } = checkPrivileges();
    if (problem) throw new FatalError(problem);
    journal.update({ node: { ...journal.state.node, name: nodeNameOf(await context.host.kubernetes(context)) } });

    // We write the marker only after recording success, so a newer one means that stock has been here since.
    const { begunAt } = journal.state;
    const stockRanAt = stat(persistentPaths.ranMarker)?.mtimeMs ?? 0;
    if (begunAt && stockRanAt <= Date.parse(begunAt)) return done('resuming');

    const doubt = await doubtFinished(context);
    context.signal.throwIfAborted();
    if (doubt?.verdict === 'unknown') return blocked(diagnose('cannot-tell-if-finished', doubt.because));
    journal.update(doubt ? { begunAt: now() } : { succeededAt: now() });
    return done(doubt ? doubt.because : 'this node was already finished');
  },
};
