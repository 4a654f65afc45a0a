import { runPlan } from '../engine/run-plan.ts';
import { act, namesOf } from '../engine/step.ts';
import type { UserData } from '../input/user-data/user-data.ts';
import { type Profile, profileOf } from '../node/profile.ts';
import type { Action, NodeRun, Step } from '../node/step.ts';
import { roleOf } from '../roles/index.ts';
import { finish } from '../steps/finish.ts';
import { childAbort } from '../system/poll.ts';

/** Runs the role's steps and then `finish`. `lacksOnlyMark` is what `inspect` found. */
export async function runRole(run: NodeRun, userData: UserData, lacksOnlyMark = false): Promise<void> {
  const stepsBefore = run.journal.state.steps;
  for (;;) {
    run.journal.update({ steps: stepsBefore, address: undefined });
    if ((await runPass(run, userData, lacksOnlyMark)) === 'done') return runPlan(finish, run);
  }
}

async function runPass(run: NodeRun, userData: UserData, lacksOnlyMark: boolean): Promise<'done' | 'again'> {
  const { journal, signal } = run;
  const profile = profileOf(run.readers, userData);
  const { plan, onGivingUp } = roleOf(profile, lacksOnlyMark);
  const profiled = { ...run, readers: { ...run.readers, profile } };
  const pass = childAbort(signal);
  const startOver = act('starting over', () => pass.abort());
  const interruption = (): Action | undefined => (hasChanged(run, userData, profile) ? startOver : undefined);
  journal.addSteps(namesOf([plan, finish]));
  try {
    await runPlan(plan, { ...profiled, signal: pass.signal, interruption });
    return 'done';
  } catch (error) {
    if (signal.aborted) throw error;
    if (pass.signal.aborted) return 'again';
    // A voter is never removed, so if the learner was promoted meanwhile, the join must go on.
    if ((await withdrawLearner(profiled, onGivingUp)) === 'promoted') return 'again';
    throw error;
  } finally {
    pass.abort();
  }
}

/** After a change of the profile, what the earlier steps made may no longer fit the machine. */
function hasChanged({ readers, log }: NodeRun, userData: UserData, before: Profile): boolean {
  const { address, etcd } = profileOf(readers, userData);
  if (address === before.address && etcd === before.etcd) return false;
  log.info(`Starting the steps over: the address is now ${address ?? 'unknown'}, and etcd is ${etcd}.`);
  return true;
}

async function withdrawLearner(run: NodeRun, step: Step | undefined): Promise<'promoted' | undefined> {
  const memberRole = (): string | undefined => run.journal.state.member?.role;
  if (!step || memberRole() !== 'learner') return undefined;
  run.journal.addSteps([step.name]);
  await runPlan(step, run);
  return memberRole() === 'voter' ? 'promoted' : undefined;
}
