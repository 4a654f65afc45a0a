import { etcdPhases, skippingAllBut } from '../../kubeadm/phases.ts';
import type { ClusterConfiguration } from '../../kubernetes/resources.ts';
import { clusterConfiguration } from '../../node/cluster-configuration.ts';
import { kubeadmCall, withCluster } from '../../node/kubeadm-call.ts';
import type { Machine, Tools } from '../../node/machine.ts';
import { errorMessage } from '../../system/errors.ts';
import { childAbort } from '../../system/poll.ts';

/** kubeadm's etcd phase is run once to write the manifest, and again to promote the learner. */
export type Purpose = 'manifest' | 'promotion';

/** The latest run of the phase in this attempt. */
export type PhaseRun = {
  purpose: Purpose;
  /** The IDs of the members that it was started for. */
  members: string;
  /** With learner mode off, kubeadm leaves our learner a learner. */
  promotes: boolean;
  startedAt: number;
  /** `stopped` means that we stopped it. */
  state: 'running' | 'succeeded' | 'failed' | 'stopped';
  error?: unknown;
};

/** Runs kubeadm's etcd phase in the background, because it waits for a pod that only we can hand to the host. */
export class EtcdPhase {
  latest: Readonly<PhaseRun> | undefined;
  #stop: () => Promise<void> = async () => {};

  async start(machine: Machine, { kubeadm }: Tools, purpose: Purpose, members: string): Promise<void> {
    await this.stop();
    const configuration = await clusterConfiguration(machine);
    const call = await kubeadmCall(machine);
    const { signal, abort } = childAbort(machine.signal);
    const promotes = configuration?.featureGates?.EtcdLearnerMode !== false;
    const run: PhaseRun = { purpose, members, promotes, startedAt: performance.now(), state: 'running' };
    this.latest = run;
    const ended = kubeadm
      .joinSkipping((phases) => skippingAllBut(phases, etcdPhases), { ...call, signal })
      .then(
        () => {
          this.latest = { ...run, state: 'succeeded' };
        },
        (error: unknown) => {
          this.latest = { ...run, state: signal.aborted ? 'stopped' : 'failed', error };
          if (!signal.aborted) machine.log.warn(errorMessage(error));
        },
      );
    this.#stop = () => {
      abort();
      return ended;
    };
  }

  /** Resolves once kubeadm is gone. */
  stop(): Promise<void> {
    return this.#stop();
  }
}

export function runCheckEtcdPhase(machine: Machine, { kubeadm }: Tools): Promise<void> {
  const choose = (phases: string[]): string[] => skippingAllBut(phases, ['check-etcd']);
  return withCluster(machine, {}, (call) => kubeadm.joinSkipping(choose, call));
}

/** The image that kubeadm will put into the manifest. */
export async function kubeadmImage(machine: Machine, configuration: ClusterConfiguration): Promise<string> {
  const { kubeadm, signal, log } = machine;
  const { imageRepository = configuration.imageRepository, imageTag } = configuration.etcd.local ?? {};
  if (imageRepository && imageTag) return `${imageRepository}/etcd:${imageTag}`;
  const images = await kubeadm.images({ documents: [configuration], signal, log });
  const image = images.find((name) => name.includes('/etcd:'));
  if (!image) throw new Error('`kubeadm config images list` names no etcd image.');
  return image;
}
