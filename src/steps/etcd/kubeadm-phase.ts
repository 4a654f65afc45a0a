import { requireApi } from '../../checks/cluster-access.ts';
import { etcdPhases, skippingAllBut } from '../../kubeadm/phases.ts';
import { getClusterConfiguration } from '../../kubernetes/resources.ts';
import { errorMessage } from '../../system/errors.ts';
import { childAbort } from '../../system/poll.ts';
import type { Context } from '../context.ts';
import { kubeadmCall } from '../kubeadm-call.ts';

/** kubeadm's etcd phase. It runs in the background, as it waits for a pod that only we can hand to the host. */
export class EtcdPhase {
  /** The members that it was started for. */
  members: string | undefined;
  outcome: 'not-run' | 'running' | 'succeeded' | { error: unknown } = 'not-run';
  /** With learner mode off, it leaves our learner a learner. */
  promotes = false;
  #end: () => Promise<void> = async () => {};
  readonly #firstSeen = new Map<string, number>();

  async start(context: Context, members: string): Promise<void> {
    await this.stop();
    const configuration = await getClusterConfiguration(await requireApi(context));
    const call = await kubeadmCall(context);
    const { signal, abort } = childAbort(context.signal);
    this.members = members;
    this.outcome = 'running';
    this.promotes = configuration?.featureGates?.EtcdLearnerMode !== false;
    const ended = context.kubeadm
      .joinSkipping((phases) => skippingAllBut(phases, etcdPhases), { ...call, signal })
      .then(
        () => {
          this.outcome = 'succeeded';
        },
        (error: unknown) => {
          this.outcome = { error };
          if (!signal.aborted) context.log.warn(errorMessage(error));
        },
      );
    this.#end = () => {
      abort();
      return ended;
    };
  }

  /** Resolves once kubeadm is gone. */
  stop(): Promise<void> {
    return this.#end();
  }

  /** Whether it is running, and `event` was first noticed less than `grace` milliseconds ago. */
  isWithinGrace(event: string, grace: number): boolean {
    const since = this.#firstSeen.get(event) ?? performance.now();
    this.#firstSeen.set(event, since);
    return this.outcome === 'running' && performance.now() - since < grace;
  }
}
