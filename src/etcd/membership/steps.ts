import { BlockedError } from '../../diagnoses/diagnosis.ts';
import { act, type Budget, done, once, waiting, waitingUntimed } from '../../engine/step.ts';
import { readManifest } from '../../kubeadm/outputs.ts';
import type { Action, Context, Step, StepLogic, Verdict } from '../../node/step.ts';
import { etcdPod } from '../client/pod.ts';
import { EtcdPhase, runCheckEtcdPhase } from '../installers/kubeadm.ts';
import type { Guard } from './admission.ts';
import { decide } from './decide.ts';
import { nodeEffects } from './effects.ts';
import { deedLabels, explain } from './explain.ts';
import { factsOf } from './facts.ts';
import { type JoinMemory, lastingRefusal } from './memory.ts';
import { isDeed } from './moves.ts';
import { type Goal, joinStepIn, joinStepName, type Observation, observe } from './observe.ts';
import { perform } from './perform.ts';
import { etcdSite } from './site.ts';
import { ownMember } from './standing.ts';

type Pursuit = Required<StepLogic>;

/** Observes, decides, and hands the move to the engine. `lastAction` may add an action once the goal is reached. */
function pursue(
  goal: Goal,
  guard?: Guard,
  lastAction?: (context: Context, seen: Observation) => Action | undefined,
): Pursuit {
  const phase = new EtcdPhase();
  let memory: JoinMemory = { adds: 0 };
  const verdictFor = async (context: Context, seen: Observation): Promise<Verdict> => {
    const decision = decide(goal, seen, memory);
    const { move } = decision;
    memory = decision.memory;
    if (!isDeed(move))
      return (move.do === 'finish' && lastAction?.(context, seen)) || explain(context, seen, memory, move);
    const label = deedLabels[move.do];
    return act(label, async (writers) => {
      memory = await perform(move, nodeEffects(context, writers, seen, phase), memory);
      const refusal = move.do === 'add-learner' && lastingRefusal(memory);
      const lastingBlock = refusal || (move.do === 'run-kubeadm' && phase.latest?.blockedBy);
      if (lastingBlock) throw new BlockedError(lastingBlock);
      // etcd may refuse a change, and kubeadm works on in the background, so these may rightly be asked for again.
      const mayRepeat = ['add-learner', 'promote', 'remove', 'run-kubeadm'].includes(move.do);
      return mayRepeat ? waiting(label) : undefined;
    });
  };
  return {
    async look(context) {
      const seen = await observe(context, goal, guard, phase);
      return { ...(await verdictFor(context, seen)), facts: factsOf(seen) };
    },
    end: () => phase.stop(),
  };
}

export function etcdJoinBudget({ settings }: Pick<Context, 'settings'>): Budget {
  return { timeout: settings.etcdJoinTimeout, attempts: settings.etcdJoinAttempts };
}

/** Starts a member that an earlier run left down. This needs neither a quorum nor the API server. */
export const resumeEtcd: Step = {
  name: 'resume-etcd',
  begin() {
    const pursuit = pursue('resume');
    return {
      look(context) {
        const { member } = context.state;
        const mayHaveMember = readManifest(context.files, etcdPod) || (member && member.role !== 'none');
        const hasCertificate = etcdSite(context) !== undefined;
        if (mayHaveMember) return hasCertificate ? pursuit.look(context) : done();
        // Without a client certificate, nobody can have added a member from here.
        return hasCertificate ? done() : { ...done(), facts: { member: { role: 'none' } } };
      },
    };
  },
};

export const checkEtcdStep: Step = {
  name: 'check-etcd',
  begin: () => pursue('check', undefined, kubeadmsOwnCheck),
};

function kubeadmsOwnCheck(context: Context, seen: Observation): Action | undefined {
  // kubeadm's check fails on any silent member, even where etcd would take our learner.
  const isDue = seen.site.installer === 'kubeadm' && seen.list && !ownMember(seen) && !seen.hasSilentVoter;
  return isDue
    ? once(
        context,
        act("kubeadm's check-etcd", (writers) => runCheckEtcdPhase(context, writers)),
      )
    : undefined;
}

/** Runs beside the steps before `etcd-join`, and withdraws an earlier run's learner if one of them stays blocked. */
export const watchLearner: Step = {
  name: 'watch-learner',
  begin() {
    const pursuit = pursue('watch');
    let hasLearner = false;
    return {
      look(context) {
        const { member } = context.state;
        hasLearner ||= member?.role === 'learner' && etcdSite(context) !== undefined;
        if (hasLearner) return pursuit.look(context);
        const mayFindOne = !member || member.role === 'learner';
        return mayFindOne && joinStepIn(context.state) !== 'begun' ? waitingUntimed('a first look at etcd') : done();
      },
    };
  },
};

export function guardedJoin(guard: Guard): Step {
  return {
    name: joinStepName,
    budget: etcdJoinBudget,
    begin() {
      const { look, end } = pursue('join', guard);
      // A promotion must not race a withdrawal that `watch-learner` has begun.
      const isWatched = ({ state }: Context): boolean =>
        state.steps.some((step) => step.name === watchLearner.name && step.state !== 'done');
      return {
        end,
        look: (context) => (isWatched(context) ? waitingUntimed(`${watchLearner.name} to end`) : look(context)),
      };
    },
  };
}

/** Run on giving up, since a learner that is left behind would block every later join. */
export const removeLearner: Step = { name: 'remove-learner', begin: () => pursue('withdraw') };
