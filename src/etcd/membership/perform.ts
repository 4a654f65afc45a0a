import { diagnose } from '../../diagnoses/diagnosis.ts';
import { now } from '../../engine/record.ts';
import type { Facts } from '../../node/state.ts';
import { errorMessage } from '../../system/errors.ts';
import type { Log } from '../../system/log.ts';
import { RefusedError } from '../client/gateway.ts';
import type { Member } from '../client/members.ts';
import type { PhaseRun, Purpose } from '../installers/kubeadm.ts';
import type { Change, JoinMemory } from './memory.ts';
import type { Deed } from './moves.ts';

/** The single changes that a deed is made of. A node has real ones, and the simulation has a model's. */
export type Effects = {
  addLearner(): Promise<void>;
  changeMember(change: 'promote' | 'remove', id: string): Promise<void>;
  handOver(manifest: string): Promise<void>;
  disablePod(): Promise<void>;
  hasData(): boolean;
  moveDataAside(): void;
  moveManifestAside(): void;
  /** Returns the manifest. */
  runEtcdadm(): Promise<string>;
  startKubeadm(purpose: Purpose, promoteBy: number | undefined): Promise<void>;
  /** Resolves once kubeadm is gone, with its latest run. */
  stopKubeadm(): Promise<PhaseRun | undefined>;
  /** The facts are on disk when this returns. It throws if they cannot be saved. */
  record(facts: Facts): void;
  /** Saves the facts if the disk allows it. */
  note(facts: Facts): void;
  /** What was recorded before this deed, and why the attempt before this one failed. */
  earlier: Pick<Facts, 'unanswered'> & { error?: string };
  time(): number;
  /** When the evidence for this deed becomes too old. */
  freshUntil: number;
  log: Log;
};

/** Carries a deed out, and returns what to remember of it. Whether it worked is learnt from the next look. */
export async function perform(deed: Deed, effects: Effects, memory: JoinMemory): Promise<JoinMemory> {
  switch (deed.do) {
    case 'add-learner':
      return changeMembers('add', effects.addLearner, effects, memory);
    case 'promote':
    case 'remove': {
      const change = deed.do;
      return changeMembers(change, () => effects.changeMember(change, deed.member.id), effects, memory);
    }
    case 'begin-withdrawal':
      effects.log.warn("Withdrawing our learner, which holds etcd's only learner slot.");
      return { ...memory, withdrawingSince: effects.time() };
    case 'end-withdrawal':
      return { adds: 0, withdrawnAt: effects.time(), withdrawnFor: memory.withdrawnFor };
    case 'hand-over':
      await effects.handOver(deed.manifest);
      return memory;
    case 'stop-pod':
      await effects.disablePod();
      return memory;
    case 'retire-data':
      effects.moveDataAside();
      return memory;
    case 'retire-manifest':
      effects.moveManifestAside();
      effects.record({ hasOutdatedEtcd: undefined });
      return memory;
    case 'run-etcdadm':
      await startWithEtcdadm(effects);
      return memory;
    case 'run-kubeadm':
      await effects.startKubeadm(deed.purpose, deed.promoteBy);
      return memory;
    case 'stop-kubeadm':
      await effects.stopKubeadm();
      return memory;
    case 'choose-fallback':
      await chooseFallback(deed.member, effects);
      return memory;
  }
}

export function describeChange(change: Change): string {
  return `etcd to ${change} our learner`;
}

async function changeMembers(
  change: Change,
  send: () => Promise<void>,
  { record, note, earlier, time, freshUntil, log }: Effects,
  memory: JoinMemory,
): Promise<JoinMemory> {
  // The record comes first, so that a run that follows a crash knows that the change may have landed.
  const intent: Facts = { unanswered: { change, at: now() }, ...(change === 'add' && { member: { role: 'learner' } }) };
  // A full disk must not keep our learner in etcd's only learner slot.
  if (change === 'remove') note(intent);
  else record(intent);
  // A slow disk may have taken seconds. A removal goes on, since the promotions that could make it unsafe have settled.
  if (change !== 'remove' && time() > freshUntil) {
    note({ unanswered: earlier.unanswered });
    return memory;
  }
  try {
    await send();
  } catch (error) {
    const seen = `Asked ${describeChange(change)}: ${errorMessage(error)}.`;
    const isRefused = error instanceof RefusedError;
    if (!isRefused) log.warn(`${seen} It may have taken effect.`);
    // The request may have reached etcd only just before we gave up on it.
    note({ unanswered: isRefused ? earlier.unanswered : { change, at: now() } });
    const count = memory.setback?.change === change ? memory.setback.count + 1 : 1;
    const diagnosis = diagnose(isRefused ? 'etcd-refused' : 'step-timed-out', seen);
    return { ...memory, setback: { change, count, at: time(), diagnosis } };
  }
  note({ unanswered: undefined });
  log.info(`got ${describeChange(change)}`);
  if (change !== 'add') return { ...memory, setback: undefined };
  // Cluster API may remove the learner before any look has seen it.
  return { ...memory, setback: undefined, adds: memory.adds + 1, listedAt: time(), withdrawnFor: undefined };
}

async function startWithEtcdadm(effects: Effects): Promise<void> {
  // The pod may have written data between the look and its end, and etcdadm would wipe that.
  if (effects.hasData()) return;
  effects.moveDataAside();
  await effects.handOver(await effects.runEtcdadm());
}

async function chooseFallback(member: Member, { stopKubeadm, note, earlier, log }: Effects): Promise<void> {
  const run = await stopKubeadm();
  if (run?.state === 'succeeded') return;
  const cause = run ? errorMessage(run.error) : (earlier.error ?? 'The node was found half joined.');
  const evidence = `Our local etcd reports member ${member.id}, is a voter and serves a linearizable read. ${cause}`;
  log.warn(`Using the --skip-phases fallback. ${evidence}`);
  note({ fallback: { evidence } });
}
