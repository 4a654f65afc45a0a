import * as z from 'zod';
import { DiagnosedError, diagnose, FatalError } from '../../../diagnoses/diagnosis.ts';
import { diagnosisOf } from '../../reach/cluster.ts';
import { listClusters, ownInventory } from '../../reach/cluster-api.ts';
import type { SshAccess } from '../../reach/ssh/connect.ts';
import type { Target } from '../../reach/target.ts';
import { type Step, task } from '../runner/step.ts';
import type { Site } from '../site/site.ts';
import type { ManagedBy } from './managed-by.ts';
import { describePausable, findUnpaused, onManager, type Pausable, pausableSchema, setPaused } from './objects.ts';

/** An operation, as far as its pauses go. What it has paused is in its journal. */
export type Pauser = {
  readonly site: Site;
  readonly access: Pick<SshAccess, 'signal' | 'warn'>;
  readonly facts: { paused: Pausable[] };
  remember(changes: { paused: Pausable[] }, signal: AbortSignal): Promise<void>;
};

/** What the operation with these facts has left paused, whichever kind it is. */
export function pausedIn(facts: unknown): Pausable[] {
  return z.object({ paused: z.array(pausableSchema) }).safeParse(facts).data?.paused ?? [];
}

const managerOf = ({ site: { subject } }: Pauser): Target => subject.manager?.target ?? subject.target;

/**
 * The step that pauses the controllers in another cluster. Undefined if no other cluster manages this one.
 * `managedBy` may have to read the whole database, so it is asked only if no management cluster was given.
 */
export async function planPause(operation: Pauser, managedBy: () => Promise<ManagedBy>): Promise<Step | undefined> {
  const { manager, target } = operation.site.subject;
  if (manager && manager.target.server !== target.server) {
    const unpaused = await onManager(manager.target, operation.access.signal, (cluster) =>
      findUnpaused(cluster, manager.inventory.cluster),
    );
    const says =
      unpaused.length > 0
        ? `Pause ${unpaused.map(describePausable).join(', ')}.`
        : 'Check that the controllers are paused.';
    return task('pause', says, (signal) => pause(operation, signal));
  }
  if ((await managedBy()) !== 'another') return undefined;
  const seen = "The cluster's Nodes belong to Machines, and it has no Cluster object of its own.";
  throw new DiagnosedError(diagnose('controllers-not-paused', seen));
}

async function pause(operation: Pauser, signal: AbortSignal): Promise<void> {
  await onManager(managerOf(operation), signal, async (management) => {
    const inventory = operation.site.subject.manager?.inventory ?? (await ownInventory(management));
    const unpaused = inventory ? await findUnpaused(management, inventory.cluster) : [];
    const known = operation.facts.paused.map(describePausable);
    const added = unpaused.filter((object) => !known.includes(describePausable(object)));
    // The record comes first, so that no pause is left behind unknown.
    await operation.remember({ paused: [...operation.facts.paused, ...added] }, signal);
    for (const object of unpaused) await setPaused(management, object, true);
  });
}

/**
 * A cluster that manages itself can be paused only once its API is back. Its webhooks may have run on a machine that
 * is gone, and come back only after that machine's Node is deleted, so a failure here does not stop the operation.
 */
export function pauseOwnControllers(operation: Pauser): Step {
  return task('pause', "Pause the cluster's own controllers, now that its API answers.", (signal) =>
    pause(operation, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      operation.access.warn?.(`The cluster's controllers could not be paused: ${diagnosisOf(error).seen}`);
    }),
  );
}

export function resumeControllers(operation: Pauser): Step {
  const resume = async (signal: AbortSignal): Promise<void> => {
    const paused = operation.facts.paused.toReversed();
    if (paused.length === 0) return;
    await onManager(managerOf(operation), signal, async (management) => {
      await listClusters(management).catch((cause: unknown) => {
        const seen = `This operation has paused ${paused.map(describePausable).join(', ')}. ${diagnosisOf(cause).seen}`;
        const cure = "Run the same command with the management cluster's kubeconfig, and --cluster NAME.";
        throw diagnosisOf(cause).id === 'not-a-management-cluster'
          ? new FatalError(diagnose('operation-unfinished', seen, { cure }))
          : cause;
      });
      for (const object of paused) await setPaused(management, object, false);
    });
    // A later pause of these objects is someone else's.
    await operation.remember({ paused: [] }, signal);
  };
  // The webhooks of a cluster that manages itself may take minutes to come back.
  const budget = () => ({ timeout: 60_000, attempts: 30 });
  return { ...task('resume', 'Resume the controllers that this operation has paused.', resume), budget };
}
