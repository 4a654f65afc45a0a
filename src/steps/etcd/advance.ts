import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { holdsStaticPodWith } from '../../bottlerocket/kubelet.ts';
import { hostPaths } from '../../bottlerocket/paths.ts';
import { disablePod, renderedManifest, storedManifest } from '../../bottlerocket/static-pods.ts';
import { cutOffFrom, explainLearner, explainVoter, learnerProgress } from '../../checks/etcd-member.ts';
import type { EtcdView } from '../../checks/etcd-observe.ts';
import { explainSilence, explainStop, obstacle } from '../../checks/etcd-obstacles.ts';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { now } from '../../engine/state.ts';
import { act, type Budget, blocked, type Verdict, type Waiting, waiting } from '../../engine/step.ts';
import { type Decision, ownMember } from '../../etcd/decide.ts';
import { addLearner, changeMember, memberStatus, RefusedError } from '../../etcd/gateway.ts';
import { describeMember, type Member } from '../../etcd/members.ts';
import { etcdPod, isRealManifest } from '../../etcd/pod.ts';
import type { Settings } from '../../input/settings/table.ts';
import { errorMessage } from '../../system/errors.ts';
import { moveAside } from '../../system/files.ts';
import { isRunning } from '../../system/processes.ts';
import type { Context } from '../context.ts';
import { handOverMissing } from '../static-pods.ts';
import { mayYetLand, readyManifest } from './observe.ts';

/** What differs between a member that kubeadm sets up and one that etcdadm does. */
export type Installer = {
  /** Why no member may be added or promoted now. */
  gate(): Promise<Diagnosis | undefined>;
  /** Called when our member is listed and no manifest would start it. */
  makeManifest(): Verdict | Promise<Verdict>;
  /** Whether to leave the promotion of a learner that is ready to the installer. */
  willPromote(): boolean;
  /** Keeps the installer from promoting, which it would do without our checks. */
  halt?(): Promise<void>;
};

export function etcdJoinBudget(settings: Settings): Budget {
  return { timeout: settings.etcdJoinTimeout, attempts: settings.etcdJoinAttempts };
}

/** Carries out a decision. The outcome of each change is learnt from the next look, never from its reply. */
export async function advance(
  context: Context,
  view: EtcdView,
  decision: Decision,
  installer: Installer,
): Promise<Verdict> {
  switch (decision.next) {
    case 'stop':
      // Before there is data it may yet have to write the manifest of a member that it has added.
      if (view.data !== 'none') await installer.halt?.();
      return blocked(await explainStop(context, view, decision));
    case 'retire-data':
      return (
        (await stopPod(context, view)) ?? act("moving a removed member's data aside", () => retireData(context, view))
      );
    case 'add-learner':
      return add(context, view, installer);
    case 'start-member':
    case 'restart-member': {
      const manifest = await readyManifest(context, view);
      if (manifest) return handOverMissing(context, { [etcdPod]: manifest }) ?? waiting('our member to start');
      return installer.makeManifest();
    }
    case 'await-start': {
      const explain = () => explainLearner(context, view, decision.member);
      return waiting('our learner to start', explain, learnerProgress(view));
    }
    case 'promote':
      return promote(context, view, decision.member, installer);
    default:
      return waiting('our voter to serve reads', () => explainVoter(context, view));
  }
}

async function add(context: Context, { site, list, gateway }: EtcdView, installer: Installer): Promise<Verdict> {
  if (!list || !gateway) throw new Error('A member cannot be added without a member list.');
  const [gate, inTheWay] = await Promise.all([installer.gate(), obstacle(context, site, list)]);
  const problem = gate ?? inTheWay;
  if (problem) return blocked(problem);
  return change(context, 'add', () => addLearner(gateway, site.peerUrl));
}

const catchUpMemory = (): { target: number } => ({ target: Number.POSITIVE_INFINITY });

async function promote(context: Context, view: EtcdView, member: Member, installer: Installer): Promise<Verdict> {
  const { gateway, local } = view;
  const explain = () => explainLearner(context, view, member);
  const voter = gateway && (await memberStatus(gateway));
  if (!voter || !local) return waiting('our learner to catch up', explain);
  // etcd is content with 90% of the log, which a learner that has since been cut off still has.
  const earlier = context.memory(catchUpMemory);
  const isBehind = local.appliedIndex < Math.min(earlier.target, voter.raftIndex);
  earlier.target = voter.raftIndex;
  const [cutOff, problem] = await Promise.all([cutOffFrom(view), installer.gate()]);
  if (cutOff || problem) await installer.halt?.();
  if (problem) return blocked(problem);
  if (cutOff || isBehind) return waiting('our learner to catch up', explain, cutOff ? 0 : learnerProgress(view));
  if (installer.willPromote()) return waiting('kubeadm to promote our learner');
  if (mayYetLand(context, 'remove')) return waiting('an earlier removal to land');
  return change(context, 'promote', () => changeMember(gateway, 'promote', member.id));
}

/** A membership change. Whether etcd agrees, refuses or stays silent, the next thing to do is to look. */
export function change(context: Context, kind: 'add' | 'promote' | 'remove', send: () => Promise<void>): Verdict {
  const { journal } = context;
  const label = `etcd to ${kind} our learner`;
  return act(label, async (): Promise<Waiting> => {
    const earlier = journal.state.unanswered;
    journal.update({ unanswered: { change: kind, at: now() }, ...(kind === 'add' && { member: { role: 'learner' } }) });
    journal.save();
    try {
      await send();
      journal.update({ unanswered: undefined });
      context.log.info(`got ${label}`);
      return waiting(label);
    } catch (error) {
      const seen = `Asked ${label}: ${errorMessage(error)}.`;
      if (error instanceof RefusedError) journal.update({ unanswered: earlier });
      else context.log.warn(`${seen} It may have taken effect.`);
      return waiting(label, () => diagnose('step-timed-out', seen));
    }
  });
}

/** Undefined once our etcd is neither running nor about to be. */
export async function stopPod(context: Context, { peerUrl }: EtcdView): Promise<Verdict | undefined> {
  const enabled = (await context.host.kubernetes(context))['static-pods']?.[etcdPod]?.enabled;
  const pending = enabled ? await storedManifest(context.host, etcdPod, context) : undefined;
  if ([renderedManifest(etcdPod), pending].some(isRealManifest)) {
    return act('disabling the etcd pod', () => disablePod(context.host, etcdPod, context));
  }
  // A process that is gone is not enough. The next manifest may be the same pod to the kubelet, which would then finish
  // ending it after it has started again, and perhaps become a voter.
  return isRunning('etcd', peerUrl) || holdsStaticPodWith(etcdPod) ? waiting('the etcd pod to stop') : undefined;
}

/** Beside the data directory of etcdadm, which wipes it, and inside that of kubeadm, which may be a disk of its own. */
export function retireData({ log }: Context, { site }: EtcdView): void {
  const data = join(site.dataDir, 'member');
  const folder = site.kind === 'etcdadm' ? hostPaths.etcd : site.dataDir;
  if (existsSync(data)) log.warn(`Moved unused etcd data to ${moveAside(data, join(folder, 'removed-member'))}`);
}

/** With no quorum, neither kubeadm nor etcdadm can write a manifest. */
export async function cannotStart(context: Context, view: EtcdView): Promise<Diagnosis> {
  const member = ownMember(view);
  if (!member || member.isLearner) return explainSilence(context, view);
  return diagnose(
    'voter-never-started',
    `Voter ${describeMember(member)} is not running, and no manifest for it is left.`,
  );
}
