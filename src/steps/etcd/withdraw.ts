import { explainSilence } from '../../checks/etcd-obstacles.ts';
import { blocked, done, waiting } from '../../engine/step.ts';
import { decide, decideWithdrawal } from '../../etcd/decide.ts';
import { changeMember } from '../../etcd/gateway.ts';
import type { BootstrapStep } from '../context.ts';
import { change, stopPod } from './advance.ts';
import { observe } from './observe.ts';

/** Longer than etcd holds a request, after which a promotion has landed or never will. */
const promotionSettles = 8000;

const startTime = (): { at: number } => ({ at: performance.now() });

/** Run on giving up, when kubeadm has ended: an unpromoted learner would block every later join. */
export const removeLearner: BootstrapStep = {
  name: 'remove-learner',
  budget: ({ phaseTimeout, phaseAttempts }) => ({ timeout: phaseTimeout + promotionSettles, attempts: phaseAttempts }),
  async look(context) {
    const sinceStart = performance.now() - context.memory(startTime).at;
    const view = await observe(context);
    const { gateway } = view;
    // A learner without data has acknowledged nothing, so no promotion of it can have been accepted.
    const withdrawal = decideWithdrawal(view, view.data !== 'none' && sinceStart < promotionSettles);
    if (withdrawal.next === 'keep-voter') return done('it has become a voter, so the join goes on');
    if (withdrawal.next === 'remove' && gateway) {
      return change(context, 'etcd to remove our learner', () => changeMember(gateway, 'remove', withdrawal.member.id));
    }
    if (withdrawal.next !== 'nothing') {
      return view.list?.linearizable ? waiting('any promotion to land') : blocked(await explainSilence(context, view));
    }
    // Only now: had the learner been promoted after all, stopping it could have cost the quorum.
    return (decide(view).next !== 'stop' && (await stopPod(context, view))) || done('no member of ours is left');
  },
};
