import type { Run } from '../engine/attempt.ts';
import { runPlan } from '../engine/run-plan.ts';
import { act, namesOf } from '../engine/step.ts';
import { longestStall } from '../etcd/membership/memory.ts';
import type { UserData } from '../input/user-data/user-data.ts';
import type { Tools } from '../node/machine.ts';
import { type Profile, profileOf } from '../node/profile.ts';
import type { Action, Step, World } from '../node/step.ts';
import { roleOf } from '../roles/index.ts';
import { etcdJoin } from '../steps/etcd-join.ts';
import { finish } from '../steps/finish.ts';
import { childAbort } from '../system/poll.ts';

type Session = Run<World, Tools>;
type Interruption = 'starting over' | 'making way for other machines';

/** Runs the role's steps and then `finish`. `lacksOnlyMark` is what `inspect` found. */
export async function runRole(session: Session, userData: UserData, lacksOnlyMark = false): Promise<void> {
  const stepsBefore = session.journal.state.steps;
  for (;;) {
    session.journal.update({ steps: stepsBefore, address: undefined });
    if ((await runPass(session, userData, lacksOnlyMark)) === 'done') return runPlan(finish, session);
  }
}

async function runPass(session: Session, userData: UserData, lacksOnlyMark: boolean): Promise<'done' | 'again'> {
  const { journal, signal } = session;
  const profile = profileOf(session.world, userData);
  const { plan, onGivingUp } = roleOf(profile, lacksOnlyMark);
  const run = { ...session, world: { ...session.world, profile } };
  const pass = childAbort(signal);
  const holdsSlotTooLong = watchLearnerSlot(session);
  const interrupt = (why: Interruption): Action => act(why, () => pass.abort(why));
  const interruption = (): Action | undefined => {
    if (hasChanged(session, userData, profile)) return interrupt('starting over');
    return holdsSlotTooLong() ? interrupt('making way for other machines') : undefined;
  };
  journal.addSteps(namesOf([plan, finish]));
  try {
    await runPlan(plan, { ...run, signal: pass.signal, interruption });
    return 'done';
  } catch (error) {
    if (signal.aborted) throw error;
    if (pass.signal.reason === 'starting over') return 'again';
    if (pass.signal.aborted) {
      // The run was only blocked, so it goes on whether or not the learner could be withdrawn.
      await withdrawLearner(run, onGivingUp).catch(() => signal.throwIfAborted());
      return 'again';
    }
    // A voter is never removed, so if the learner was promoted meanwhile, the join must go on.
    if ((await withdrawLearner(run, onGivingUp)) === 'promoted') return 'again';
    throw error;
  } finally {
    pass.abort();
  }
}

/** After a change of the profile, what the earlier steps made may no longer fit the machine. */
function hasChanged({ world, log }: Session, userData: UserData, before: Profile): boolean {
  const { address, etcd } = profileOf(world, userData);
  if (address === before.address && etcd === before.etcd) return false;
  log.info(`Starting the steps over: the address is now ${address ?? 'unknown'}, and etcd is ${etcd}.`);
  return true;
}

/** `etcd-join` withdraws a learner that is held up. This covers one from an earlier run, while an earlier step blocks. */
function watchLearnerSlot({ journal, settings }: Session): () => boolean {
  let since: number | undefined;
  return () => {
    const { state, member } = journal.state;
    const isHeldUp = state === 'blocked' && member?.role === 'learner';
    const joinHasNotBegun = journal.step(etcdJoin.name)?.state === 'pending';
    since = isHeldUp && joinHasNotBegun ? (since ?? performance.now()) : undefined;
    return since !== undefined && performance.now() - since >= longestStall(settings);
  };
}

async function withdrawLearner(run: Session, step: Step | undefined): Promise<'promoted' | undefined> {
  const memberRole = (): string | undefined => run.journal.state.member?.role;
  if (!step || memberRole() !== 'learner') return undefined;
  run.journal.addSteps([step.name]);
  await runPlan(step, run);
  return memberRole() === 'voter' ? 'promoted' : undefined;
}
