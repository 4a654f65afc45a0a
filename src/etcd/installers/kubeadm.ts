import { setTimeout as sleep } from 'node:timers/promises';
import type { Diagnosis } from '../../diagnoses/diagnosis.ts';
import { etcdPhases, skippingAllBut } from '../../kubeadm/phases.ts';
import { refusalIn } from '../../kubernetes/failures.ts';
import type { ClusterConfiguration } from '../../kubernetes/resources.ts';
import { clusterConfiguration } from '../../node/cluster-configuration.ts';
import { diskBlockIn } from '../../node/disks.ts';
import { kubeadmCall, withCluster } from '../../node/kubeadm-call.ts';
import type { Machine, Writers } from '../../node/machine.ts';
import { errorMessage } from '../../system/errors.ts';
import { childAbort } from '../../system/poll.ts';
import { type Gateway, memberStatus } from '../client/gateway.ts';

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
  /** The disk or the cluster has stopped this run or, while it is still running, the one before it. */
  blockedBy?: Diagnosis;
};

/** kubeadm would promote a learner whenever it gets that far, so it is stopped at `promoteBy` unless it has. */
type PromotionLimit = { promoteBy: number; learner: Gateway };

type PhaseRequest = Pick<PhaseRun, 'purpose' | 'members'> & { limit?: PromotionLimit };

const watchLearnerEvery = 250;

/** Runs kubeadm's etcd phase in the background, because it waits for a pod that only we can hand to the host. */
export class EtcdPhase {
  latest: Readonly<PhaseRun> | undefined;
  #stop: () => Promise<void> = async () => {};

  async start(machine: Machine, { kubeadm }: Writers, { purpose, members, limit }: PhaseRequest): Promise<void> {
    await this.stop();
    const configuration = await clusterConfiguration(machine);
    const call = await kubeadmCall(machine);
    const { signal, abort } = childAbort(machine.signal);
    const promotes = configuration?.featureGates?.EtcdLearnerMode !== false;
    const run: PhaseRun = { purpose, members, promotes, startedAt: performance.now(), state: 'running' };
    this.latest = { ...run, blockedBy: this.latest?.blockedBy };
    if (limit) void isPromotedInTime(limit, signal).then((isPromoted) => isPromoted || abort());
    const ended = kubeadm
      .joinSkipping((phases) => skippingAllBut(phases, etcdPhases), { ...call, signal })
      .then(
        () => {
          this.latest = { ...run, state: 'succeeded' };
        },
        (error: unknown) => {
          this.latest = signal.aborted ? { ...run, state: 'stopped', error } : failed(run, error);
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

function failed(run: PhaseRun, error: unknown): PhaseRun {
  // A refused promotion is etcd's word about our member, and no outage of the cluster.
  const refusal = run.purpose === 'manifest' ? refusalIn(errorMessage(error)) : undefined;
  return { ...run, state: 'failed', error, blockedBy: diskBlockIn(error) ?? refusal };
}

/** False as soon as the learner stops answering. This does not wait for a look, which a slow host can hold up. */
async function isPromotedInTime({ promoteBy, learner }: PromotionLimit, parent: AbortSignal): Promise<boolean> {
  const { signal, abort } = childAbort(parent);
  const timer = setTimeout(abort, Math.max(0, promoteBy - performance.now()));
  try {
    while ((await memberStatus({ ...learner, signal })).isLearner)
      await sleep(watchLearnerEvery, undefined, { signal });
    return true;
  } catch {
    return false;
  } finally {
    clearTimeout(timer);
    abort();
  }
}

export function runCheckEtcdPhase(machine: Machine, { kubeadm }: Writers): Promise<void> {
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
