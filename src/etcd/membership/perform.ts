import { join } from 'node:path';
import { hostPaths } from '../../bottlerocket/paths.ts';
import { disablePods, handOver } from '../../bottlerocket/static-pods.ts';
import { diagnose } from '../../diagnoses/diagnosis.ts';
import { now } from '../../engine/record.ts';
import { manifestPath } from '../../kubeadm/outputs.ts';
import type { Facts } from '../../node/state.ts';
import type { ActionContext, Context } from '../../node/step.ts';
import { errorMessage } from '../../system/errors.ts';
import { identifyData } from '../client/data-directory.ts';
import { addLearner, changeMember, RefusedError, type WritableGateway } from '../client/gateway.ts';
import { type Member, memberIds } from '../client/members.ts';
import { etcdPod } from '../client/pod.ts';
import { makeManifest } from '../installers/etcdadm.ts';
import type { EtcdPhase } from '../installers/kubeadm.ts';
import type { Change, JoinMemory } from './memory.ts';
import type { ActiveMove } from './moves.ts';
import type { Observation } from './observe.ts';

/** The look that led to a move, and what carries the move out. */
export type MoveContext = { context: Context; seen: Observation; writers: ActionContext; phase: EtcdPhase };

/** Carries a move out, and returns what to remember of it. Whether it worked is learnt from the next look. */
export async function perform(move: ActiveMove, given: MoveContext, memory: JoinMemory): Promise<JoinMemory> {
  const { context, seen, writers, phase } = given;
  const { site, list } = seen;
  switch (move.do) {
    case 'add-learner':
      return changeMembers('add', (gateway) => addLearner(gateway, site.peerUrl), given, memory);
    case 'promote':
    case 'remove': {
      const change = move.do;
      return changeMembers(change, (gateway) => changeMember(gateway, change, move.member.id), given, memory);
    }
    case 'begin-withdrawal':
      writers.log.warn("Withdrawing our learner, which holds etcd's only learner slot.");
      return { ...memory, withdrawingSince: performance.now() };
    case 'end-withdrawal':
      return { adds: 0, withdrawnAt: performance.now(), withdrawnFor: memory.withdrawnFor };
    case 'hand-over':
      await handOver(writers, { [etcdPod]: move.manifest });
      return memory;
    case 'stop-pod':
      await disablePods(writers, [etcdPod]);
      return memory;
    case 'retire-data':
      moveDataAside(given);
      return memory;
    case 'retire-manifest':
      if (writers.files.exists(manifestPath(etcdPod))) writers.disk.moveAside(manifestPath(etcdPod));
      writers.record({ hasOutdatedEtcd: undefined });
      return memory;
    case 'run-etcdadm':
      // The pod may have written data between the look and its end, and etcdadm would wipe that.
      if (identifyData(writers.files, site.dataDir) !== 'none') return memory;
      moveDataAside(given);
      await handOver(writers, { [etcdPod]: await makeManifest(context, writers) });
      return memory;
    case 'run-kubeadm': {
      const { purpose, promoteBy } = move;
      const learner = { ...site.access, endpoint: site.clientUrl };
      const limit = promoteBy === undefined ? undefined : { promoteBy, learner };
      await phase.start(context, writers, { purpose, members: list ? memberIds(list) : '', limit });
      return memory;
    }
    case 'stop-kubeadm':
      await phase.stop();
      return memory;
    case 'choose-fallback':
      await chooseFallback(move.member, given);
      return memory;
  }
}

export function describeChange(change: Change): string {
  return `etcd to ${change} our learner`;
}

async function changeMembers(
  change: Change,
  send: (gateway: WritableGateway) => Promise<void>,
  { context, seen, writers: { record, note, cluster, log } }: MoveContext,
  memory: JoinMemory,
): Promise<JoinMemory> {
  const { gateway, freshUntil } = seen;
  if (!gateway) throw new Error('The members cannot be changed without a member list.');
  const earlier = context.state.unanswered;
  // The record comes first, so that a run that follows a crash knows that the change may have landed.
  const intent: Facts = { unanswered: { change, at: now() }, ...(change === 'add' && { member: { role: 'learner' } }) };
  // A full disk must not keep our learner in etcd's only learner slot.
  if (change === 'remove') note(intent);
  else record(intent);
  // A slow disk may have taken seconds. A removal goes on, since the promotions that could make it unsafe have settled.
  if (change !== 'remove' && performance.now() > freshUntil) {
    note({ unanswered: earlier });
    return memory;
  }
  try {
    await send({ ...gateway, writer: cluster });
  } catch (error) {
    const answer = `Asked ${describeChange(change)}: ${errorMessage(error)}.`;
    const isRefused = error instanceof RefusedError;
    if (!isRefused) log.warn(`${answer} It may have taken effect.`);
    // The request may have reached etcd only just before we gave up on it.
    note({ unanswered: isRefused ? earlier : { change, at: now() } });
    const count = memory.setback?.change === change ? memory.setback.count + 1 : 1;
    const diagnosis = diagnose(isRefused ? 'etcd-refused' : 'step-timed-out', answer);
    return { ...memory, setback: { change, count, at: performance.now(), diagnosis } };
  }
  note({ unanswered: undefined });
  log.info(`got ${describeChange(change)}`);
  if (change !== 'add') return { ...memory, setback: undefined };
  // Cluster API may remove the learner before any look has seen it.
  return { ...memory, setback: undefined, adds: memory.adds + 1, listedAt: performance.now(), withdrawnFor: undefined };
}

function moveDataAside({ seen: { site }, writers: { files, disk, log } }: MoveContext): void {
  const data = join(site.dataDir, 'member');
  if (!files.exists(data)) return;
  // etcdadm wipes its data directory, so the data must leave it. kubeadm's may be a disk of its own, so there it stays.
  const folder = site.installer === 'etcdadm' ? hostPaths.etcd : site.dataDir;
  log.warn(`Moved unused etcd data to ${disk.moveAside(data, join(folder, 'removed-member'))}`);
}

async function chooseFallback(member: Member, { context, writers, phase }: MoveContext): Promise<void> {
  await phase.stop();
  const run = phase.latest;
  if (run?.state === 'succeeded') return;
  const cause = run ? errorMessage(run.error) : (context.attempt.previousError ?? 'The node was found half joined.');
  const evidence = `Our local etcd reports member ${member.id}, is a voter and serves a linearizable read. ${cause}`;
  writers.log.warn(`Using the --skip-phases fallback. ${evidence}`);
  writers.note({ fallback: { evidence } });
}
