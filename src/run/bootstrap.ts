import { setTimeout as sleep } from 'node:timers/promises';
import { persistentPaths } from '../bottlerocket/paths.ts';
import type { Machine } from '../checks/machine.ts';
import { type Diagnosis, diagnose, FatalError, oneLine } from '../diagnoses/diagnosis.ts';
import { runPlan } from '../engine/run-plan.ts';
import { namesOf, type Run } from '../engine/step.ts';
import type { ResolvedSettings } from '../input/settings/resolve.ts';
import type { UserData } from '../input/user-data/user-data.ts';
import { nodeLabels, readNodeUserData } from '../node/input.ts';
import { planOf } from '../roles/index.ts';
import type { Bootstrap } from '../steps/context.ts';
import { removeLearner } from '../steps/etcd/withdraw.ts';
import { disableContainer, finish } from '../steps/finish.ts';
import { inspect } from '../steps/inspect.ts';
import { formatDuration } from '../system/duration.ts';
import { childAbort } from '../system/poll.ts';

export type Session = Machine & Run;

/** Takes the node from wherever it is to finished. It ends by SIGTERM, or rejects with why it failed. */
export async function bootstrap(start: Session, settle: (labels: Record<string, string>) => ResolvedSettings) {
  const { journal, log } = start;
  const input = readNodeUserData();
  if (!journal.state.succeededAt) {
    journal.update({ steps: [], fallback: undefined, role: input?.ok ? input.userData.role : undefined });
    journal.addSteps([inspect.name]);
    await runPlan<Machine>(inspect, start);
  }
  const { settings, overrides, problems } = settle(await nodeLabels(start));
  const session = { ...start, settings };
  if (journal.state.succeededAt) return leaveFinishedNode(session);

  const [refusal = noUserData(), ...others] = input?.ok ? [] : (input?.problems ?? []);
  const warnings = [...problems, ...(input?.ok ? input.warnings : others)];
  for (const warning of warnings) log.warn(`${oneLine(warning)} ${warning.cure}`);
  journal.update({ overrides, warnings });
  if (input?.ok) return runRole(session, input.userData);
  journal.updateStep(inspect.name, { state: 'failed', diagnosis: refusal, note: undefined });
  throw new FatalError(refusal);
}

function noUserData(): Diagnosis {
  return diagnose('user-data-unreadable', `${persistentPaths.userData} is missing or empty.`, {
    cure: 'Set host-containers.kubeadm-bootstrap.user-data, as EKS Anywhere does.',
  });
}

async function runRole(session: Session, userData: UserData): Promise<void> {
  const { journal, signal } = session;
  const plan = planOf(userData);
  const stepsBefore = journal.state.steps;
  const memberRole = () => journal.state.member?.role;
  for (;;) {
    const pass = childAbort(signal);
    const run = { ...session, userData, signal: pass.signal, startOver: () => pass.abort() };
    journal.update({ steps: stepsBefore, address: undefined });
    journal.addSteps(namesOf(plan));
    try {
      return await runPlan<Bootstrap>(plan, run);
    } catch (error) {
      if (pass.signal.aborted && !signal.aborted) continue;
      if (signal.aborted || memberRole() !== 'learner') throw error;
      journal.update({ address: undefined });
      journal.addSteps([removeLearner.name]);
      await runPlan<Bootstrap>(removeLearner, run);
      // A voter is never removed, so the only way is forward.
      if (memberRole() !== 'voter') throw error;
    }
  }
}

async function leaveFinishedNode(session: Session): Promise<void> {
  const { journal, settings, log, signal } = session;
  // A run that died between recording success and being stopped has only this left to do.
  const last = journal.step(finish.name);
  if (last && last.state !== 'done') return runPlan<Machine>(finish, session);
  log.info(`This node is finished and nothing will be changed. Staying up for ${formatDuration(settings.linger)}.`);
  journal.update({ lingerUntil: new Date(Date.now() + settings.linger).toISOString() });
  await sleep(settings.linger, undefined, { signal });
  await runPlan<Machine>(disableContainer, session);
}
