import { handOver, type Manifests, notRendered } from '../bottlerocket/static-pods.ts';
import type * as engine from '../engine/step.ts';
import { act } from '../engine/step.ts';
import type { Senses, Tools } from './machine.ts';
import type { Profile } from './profile.ts';

// The engine's types, as a node's steps use them.

export type World = Senses & { profile: Profile };
export type Context = World & engine.Looking;
export type Hands = Tools & engine.Acting;
export type Action = engine.Action<Tools>;
export type Verdict = engine.Verdict<Tools>;
export type Step = engine.Step<World, Tools>;
export type Plan = engine.Plan<World, Tools>;

/** Undefined once the host has rendered all of the manifests, byte for byte. */
export function handOverMissing({ files }: Context, manifests: Manifests): Action | undefined {
  const missing = notRendered(files, manifests);
  const names = Object.keys(missing).join(', ');
  return names ? act(`handing over ${names}`, (hands) => handOver(hands, missing)) : undefined;
}
