import { explainSilence } from '../../checks/etcd-obstacles.ts';
import { blocked, done, waiting } from '../../engine/step.ts';
import { decide, decideWithdrawal } from '../../etcd/decide.ts';
import { changeMember } from '../../etcd/gateway.ts';
import type { BootstrapStep } from '../context.ts';
import { change, stopPod } from './advance.ts';
import { changeSettles, mayYetLand, observe } from './observe.ts';

const startTime = (): { at: number } => ({ at: performance.now() });

/** Run on giving up, when kubeadm has ended: an unpromoted learner would block every later join. */
export const removeLearner: BootstrapStep = {
  name: 'remove-learner',
  budget: ({ phaseTimeout, phaseAttempts }) => ({ timeout: phaseTimeout + changeSettles, attempts: phaseAttempts }),
  async look(context) {
    const sinceStart = performance.now() - context.memory(startTime).at;
    const view = await observe(context);
    const { gateway } = view;
    // A learner without data has acknowledged nothing, so no promotion of it can have been accepted.
    const withdrawal = decideWithdrawal(view, view.data !== 'none' && sinceStart < changeSettles);
    if (withdrawal.next === 'keep-voter') return done('it has become a voter, so the join goes on');
    if (withdrawal.next === 'remove' && gateway) {
      return change(context, 'remove', () => changeMember(gateway, 'remove', withdrawal.member.id));
    }
    if (withdrawal.next !== 'nothing') {
      return view.list?.linearizable ? waiting('any promotion to land') : blocked(await explainSilence(context, view));
    }
    if (mayYetLand(context, 'add')) return waiting('an unanswered addition to land');
    // Only now: had the learner been promoted after all, stopping it could have cost the quorum.
    return (decide(view).next !== 'stop' && (await stopPod(context, view))) || done('no member of ours is left');
  },
};
