import type { EtcdView } from '../../checks/etcd-observe.ts';
import { membershipGate } from '../../checks/node.ts';
import { act, blocked, done, type Verdict, waiting } from '../../engine/step.ts';
import { decide, ownMember } from '../../etcd/decide.ts';
import type { Member } from '../../etcd/members.ts';
import { errorMessage } from '../../system/errors.ts';
import type { BootstrapStep, Context } from '../context.ts';
import { advance, cannotStart, etcdJoinBudget, type Installer } from './advance.ts';
import { EtcdPhase } from './kubeadm-phase.ts';
import { observe, readyManifest } from './observe.ts';

/** Some releases of kubeadm fail if anyone else promotes first, so it is given the chance. */
const promotionGrace = 2000;
const exitGrace = 5000;

const newPhase = (): EtcdPhase => new EtcdPhase();

export const etcdJoin: BootstrapStep = {
  name: 'etcd-join',
  budget: etcdJoinBudget,
  async look(context) {
    const phase = context.memory(newPhase);
    const view = await observe(context);
    const decision = decide(view);
    const gate = () => membershipGate(context, context.settings.waitForProviderId);

    const isUnlisted = decision.next === 'add-learner' || decision.next === 'retire-data';
    // It would add a member of its own, perhaps a voter.
    if (isUnlisted && phase.outcome === 'running') return act('stopping kubeadm', () => phase.stop());

    // It would promote our learner whatever has become of the Node.
    if (phase.outcome === 'running' && phase.promotes && decision.next === 'await-start') {
      const problem = await gate();
      if (problem) await phase.stop();
    }

    const members = view.list?.members.map(({ id }) => id).join() ?? '';
    const isStartable = decision.next === 'start-member' && (await readyManifest(context, view));
    if (
      decision.next !== 'stop' &&
      !isUnlisted &&
      !isStartable &&
      needsPhase(context, view) &&
      phase.members !== members
    ) {
      const problem = ownMember(view)?.isLearner && (await gate());
      return problem ? blocked(problem) : act("kubeadm's etcd phase", () => phase.start(context, members));
    }
    if (decision.next === 'done') return conclude(context, phase, decision.member);

    const installer: Installer = {
      gate,
      halt: () => phase.stop(),
      willPromote: () => phase.promotes && phase.isWithinGrace('caught up', promotionGrace),
      async makeManifest() {
        if (phase.outcome === 'running') return waiting('kubeadm to write the etcd manifest');
        if (typeof phase.outcome === 'object') throw phase.outcome.error;
        if (view.list?.linearizable) throw new Error('kubeadm wrote no manifest that would start our member.');
        return blocked(await cannotStart(context, view));
      },
    };
    return advance(context, view, decision, installer);
  },
};

/** Each attempt runs the phase until the member has started; with the fallback off, until the phase has succeeded. */
function needsPhase({ settings }: Context, { list, data, pod }: EtcdView): boolean {
  return Boolean(list?.linearizable) && (data === 'none' || pod === 'absent' || !settings.fallback);
}

/** Our member is healthy. What remains is whether kubeadm agrees, or the fallback must finish the join. */
async function conclude(context: Context, phase: EtcdPhase, member: Member): Promise<Verdict> {
  const { journal, settings, log } = context;
  if (phase.isWithinGrace('healthy', settings.fallback ? exitGrace : Number.POSITIVE_INFINITY)) {
    return waiting("kubeadm's etcd phase to end");
  }
  await phase.stop();
  const { outcome } = phase;
  if (outcome === 'succeeded') return done(`member ${member.id} is a healthy voter`);
  if (!settings.fallback) {
    if (typeof outcome === 'object') throw outcome.error;
    return waiting("kubeadm's etcd phase to run");
  }
  const earlier = journal.step('etcd-join')?.lastError ?? journal.step('check-etcd')?.lastError;
  const cause =
    typeof outcome === 'object' ? errorMessage(outcome.error) : (earlier ?? 'The node was found half joined.');
  const evidence = `Our local etcd reports member ${member.id}, is a voter and serves a linearizable read. ${cause}`;
  log.warn(`Using the --skip-phases fallback. ${evidence}`);
  journal.update({ fallback: { evidence } });
  return done(`member ${member.id} is a healthy voter`);
}
