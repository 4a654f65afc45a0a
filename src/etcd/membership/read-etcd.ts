import type { Context } from '../../node/step.ts';
import { receivedBytes } from '../client/data-directory.ts';
import { memberStatus } from '../client/gateway.ts';
import type { MemberStatus } from '../client/members.ts';
import type { EtcdPhase, PhaseRun } from '../installers/kubeadm.ts';
import { membershipOf } from '../local/own-member.ts';
import { unreachableQuorum } from '../local/peer-path.ts';
import { requireSite } from '../local/site.ts';
import { askLocalMember, type EtcdView, viewEtcd } from '../local/view.ts';

/** A reading that is younger than this when the rest of the look has ended is not repeated. */
const reusableFor = 1000;

/** How our learner compares with a voter. */
export type CatchUp = { isCutOff: boolean; voter: MemberStatus | undefined; receivedBytes: number };

export type EtcdReading = EtcdView & {
  /** The evidence is as old as the moment when it was asked for. */
  askedAt: number;
  kubeadm: Readonly<PhaseRun> | undefined;
  /** Set if our member is a learner that is to be promoted. */
  catchUp?: CatchUp;
};

export async function readEtcd(
  context: Context,
  mayPromote: boolean,
  phase: EtcdPhase | undefined,
  endpoints = context.state.etcdEndpoints,
): Promise<EtcdReading> {
  const askedAt = performance.now();
  // kubeadm is read first. If it has ended by now, the rest of the reading shows all that it did.
  const kubeadm = phase?.latest;
  const view = await viewEtcd(context, requireSite(context), endpoints);
  const membership = membershipOf(view);
  const hasLearner = mayPromote && membership.is === 'listed' && membership.member.isLearner;
  return { ...view, askedAt, kubeadm, catchUp: hasLearner ? await catchUpOf(context, view) : undefined };
}

/** Ends a look. Our learner is asked last of all, because promoting a dead one can cost the quorum. */
export async function readEtcdLast(context: Context, first: EtcdReading, phase?: EtcdPhase): Promise<EtcdReading> {
  // No change can follow from a reading without a list, so a second wait for silent members would gain nothing.
  if (!first.gateway) return first;
  const isRecent = performance.now() - first.askedAt < reusableFor;
  const endpoints = [first.gateway.endpoint, ...context.state.etcdEndpoints];
  const last = isRecent ? first : await readEtcd(context, first.catchUp !== undefined, phase, endpoints);
  return last.catchUp && last.local ? { ...last, local: await askLocalMember(last.site) } : last;
}

async function catchUpOf({ files }: Context, view: EtcdView): Promise<CatchUp> {
  const [unreachable, voter] = await Promise.all([
    view.local && unreachableQuorum(view),
    view.gateway && memberStatus(view.gateway).catch(() => undefined),
  ]);
  return { isCutOff: unreachable !== undefined, voter, receivedBytes: receivedBytes(files, view.site.dataDir) };
}
