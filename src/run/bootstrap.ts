import { setTimeout as sleep } from 'node:timers/promises';
import { persistentPaths } from '../bottlerocket/paths.ts';
import { type Diagnosis, diagnose, FatalError, oneLine } from '../diagnoses/diagnosis.ts';
import { now } from '../engine/record.ts';
import { runPlan } from '../engine/run-plan.ts';
import { done } from '../engine/step.ts';
import type { ResolvedSettings } from '../input/settings/resolve.ts';
import { lostSettings } from '../node/finished.ts';
import { readNodeUserData } from '../node/input.ts';
import { profileOf } from '../node/profile.ts';
import type { NodeRun } from '../node/step.ts';
import { disableContainer, finish } from '../steps/finish.ts';
import { inspect } from '../steps/inspect.ts';
import { formatDuration } from '../system/units.ts';
import { withBackgroundChecks } from './background-checks.ts';
import { runRole } from './run-role.ts';

type Labels = Record<string, string>;

/** Takes the node from wherever it is to finished. It ends by SIGTERM, or rejects with why it failed. */
export async function bootstrap(
  start: Omit<NodeRun, 'readers'> & { readers: Omit<NodeRun['readers'], 'profile'> },
  settle: (labels: Labels) => ResolvedSettings,
): Promise<void> {
  const { journal, log } = start;
  const input = readNodeUserData(start.readers);
  const userData = input?.ok ? input.userData : undefined;
  const early = { ...start, readers: { ...start.readers, profile: profileOf(start.readers, userData) } };
  if (!journal.state.succeededAt) {
    journal.update({ steps: [], fallback: undefined, role: userData?.role });
    journal.addSteps([inspect.name]);
    await withBackgroundChecks(early, userData, () => runPlan(inspect, early));
  }
  const { settings, overrides, problems } = settle(await nodeLabels(early));
  const run = { ...early, readers: { ...early.readers, settings } };
  await reopenIfSettingsLost(run);
  if (journal.state.succeededAt) return leaveFinishedNode(run);

  const [refusal = noUserData(), ...others] = input?.ok ? [] : (input?.problems ?? []);
  const warnings = [...problems, ...(input?.ok ? input.warnings : others)];
  for (const warning of warnings) log.warn(`${oneLine(warning)} ${warning.cure}`);
  journal.update({ overrides, warnings });
  if (userData) return withBackgroundChecks(run, userData, () => runRole(run, userData, !journal.state.begunAt));
  journal.updateStep(inspect.name, { state: 'failed', diagnosis: refusal, note: undefined });
  throw new FatalError(refusal);
}

/** The labels carry settings, so the run cannot go on without them. If the host does not answer, a step waits for it. */
async function nodeLabels(run: NodeRun): Promise<Labels> {
  const ask = async (): Promise<Labels> => (await run.readers.host.kubernetes(run))['node-labels'] ?? {};
  let labels = await ask().catch(() => undefined);
  if (labels) return labels;
  const name = 'read-settings';
  if (!run.journal.step(name)) run.journal.addSteps([name]);
  const look = async () => {
    labels = await ask();
    return done();
  };
  await runPlan({ name, look }, run);
  return labels ?? {};
}

/** A power loss can drop settings that were not synced, although the success that rests on them is recorded. */
async function reopenIfSettingsLost({ readers, journal, signal, log }: NodeRun): Promise<void> {
  const { succeededAt, begunAt } = journal.state;
  const lost = succeededAt && begunAt ? await lostSettings({ ...readers, signal, log }) : [];
  if (lost.length === 0) return;
  log.warn(`This node had finished, but the host has lost ${lost.join(', ')} from its settings. Finishing again.`);
  journal.update({ succeededAt: undefined, begunAt: now(), steps: [], announced: [], owed: undefined });
  journal.save();
}

function noUserData(): Diagnosis {
  return diagnose('user-data-unreadable', `${persistentPaths.userData} is missing or empty.`, {
    cure: 'Set host-containers.kubeadm-bootstrap.user-data, as EKS Anywhere does.',
  });
}

async function leaveFinishedNode(run: NodeRun): Promise<void> {
  const { journal, log, signal } = run;
  const { linger } = run.readers.settings;
  // A run that died after recording success has only the rest of `finish` left to do.
  const last = journal.step(finish.name);
  if (last && last.state !== 'done') return runPlan(finish, run);
  log.info(`This node is finished and nothing will be changed. Staying up for ${formatDuration(linger)}.`);
  journal.update({ lingerUntil: new Date(Date.now() + linger).toISOString() });
  await sleep(linger, undefined, { signal });
  await runPlan(disableContainer, run);
}
