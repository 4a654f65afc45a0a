import type { Run } from '../engine/attempt.ts';
import { runPlan } from '../engine/run-plan.ts';
import { act, namesOf } from '../engine/step.ts';
import type { UserData } from '../input/user-data/user-data.ts';
import type { Tools } from '../node/machine.ts';
import { type Profile, profileOf } from '../node/profile.ts';
import type { Action, Step, World } from '../node/step.ts';
import { roleOf } from '../roles/index.ts';
import { finish } from '../steps/finish.ts';
import { childAbort } from '../system/poll.ts';

type Session = Run<World, Tools>;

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
  const startOver = act('starting over', () => pass.abort());
  const interruption = (): Action | undefined => (hasChanged(session, userData, profile) ? startOver : undefined);
  journal.addSteps(namesOf([plan, finish]));
  try {
    await runPlan(plan, { ...run, signal: pass.signal, interruption });
    return 'done';
  } catch (error) {
    if (signal.aborted) throw error;
    if (pass.signal.aborted) return 'again';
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

async function withdrawLearner(run: Session, step: Step | undefined): Promise<'promoted' | undefined> {
  const memberRole = (): string | undefined => run.journal.state.member?.role;
  if (!step || memberRole() !== 'learner') return undefined;
  run.journal.addSteps([step.name]);
  await runPlan(step, run);
  return memberRole() === 'voter' ? 'promoted' : undefined;
}
