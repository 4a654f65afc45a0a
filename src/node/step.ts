import { handOver, type Manifests, notRendered } from '../bottlerocket/static-pods.ts';
import type { Run } from '../engine/attempt.ts';
import type * as engine from '../engine/step.ts';
import { act } from '../engine/step.ts';
import type { Settings } from '../input/settings/table.ts';
import { diskBlockIn } from './disks.ts';
import type { Readers, Writers } from './machine.ts';
import type { Profile } from './profile.ts';
import type { Facts, State } from './state.ts';

// The engine's types, as a node's steps use them.

type Bootstrap = {
  readers: Readers & { profile: Profile; settings: Settings };
  writers: Writers;
  state: State;
  facts: Facts;
};

export type Context = engine.LookContext<Bootstrap>;
export type ActionContext = engine.ActionContext<Bootstrap>;
export type Action = engine.Action<Bootstrap>;
export type Verdict = engine.Verdict<Bootstrap>;
export type StepLogic = engine.StepLogic<Bootstrap>;
export type Step = engine.Step<Bootstrap>;
export type Plan = engine.Plan<Bootstrap>;
export type NodeRun = Run<Bootstrap>;

export const nodePolicy: Pick<NodeRun, 'budget' | 'blockBehind'> = {
  budget: ({ settings }) => ({ timeout: settings.phaseTimeout, attempts: settings.phaseAttempts }),
  blockBehind: diskBlockIn,
};

/** Undefined once the host has rendered all of the manifests, byte for byte. */
export function handOverMissing({ files }: Context, manifests: Manifests): Action | undefined {
  const missing = notRendered(files, manifests);
  const names = Object.keys(missing).join(', ');
  return names ? act(`handing over ${names}`, (writers) => handOver(writers, missing)) : undefined;
}
