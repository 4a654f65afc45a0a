import type { Run } from '../engine/attempt.ts';
import { runPlan } from '../engine/run-plan.ts';
import { act, namesOf } from '../engine/step.ts';
import type { UserData } from '../input/user-data/user-data.ts';
import type { Tools } from '../node/machine.ts';
import { profileOf } from '../node/profile.ts';
import type { Action, World } from '../node/step.ts';
import { roleOf } from '../roles/index.ts';
import { finish } from '../steps/finish.ts';
import { childAbort } from '../system/poll.ts';

type Session = Run<World, Tools>;

/** Runs the role's steps and then `finish`. They start over whenever the node's profile changes. */
export async function runRole(session: Session, userData: UserData): Promise<void> {
  const stepsBefore = session.journal.state.steps;
  for (;;) {
    session.journal.update({ steps: stepsBefore, address: undefined });
    if ((await runPass(session, userData)) === 'done') return runPlan(finish, session);
  }
}

async function runPass(session: Session, userData: UserData): Promise<'done' | 'again'> {
  const { journal, signal, log } = session;
  const profile = profileOf(session.world, userData);
  const { plan, onGivingUp } = roleOf(profile);
  const run = { ...session, world: { ...session.world, profile } };
  const pass = childAbort(signal);
  // What the earlier steps made may no longer fit the machine.
  const startOverIfChanged = (): Action | undefined => {
    const { address, etcd } = profileOf(session.world, userData);
    if (address === profile.address && etcd === profile.etcd) return undefined;
    return act('starting over', () => {
      log.info(`Starting the steps over: the address is now ${address ?? 'unknown'}, and etcd is ${etcd}.`);
      pass.abort();
    });
  };
  const memberRole = (): string | undefined => journal.state.member?.role;
  journal.addSteps(namesOf([plan, finish]));
  try {
    await runPlan(plan, { ...run, signal: pass.signal, interruption: startOverIfChanged });
    return 'done';
  } catch (error) {
    if (signal.aborted) throw error;
    if (pass.signal.aborted) return 'again';
    if (!onGivingUp || memberRole() !== 'learner') throw error;
    journal.addSteps([onGivingUp.name]);
    await runPlan(onGivingUp, run);
    // The learner may have been promoted meanwhile. A voter is never removed, so then the join must go on.
    if (memberRole() === 'voter') return 'again';
    throw error;
  } finally {
    pass.abort();
  }
}
