import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { askKubelet, kubeletExit } from './kubelet-exits.ts';
import type { Machine } from './machine.ts';
import { pullFailure } from './pull-errors.ts';

/** Why the image is not on the node yet. */
export async function explainPull(machine: Machine, image: string): Promise<Diagnosis> {
  const { unit, errors } = await askKubelet(machine);
  const cause = (unit && kubeletExit(machine.files, unit, errors)) ?? pullFailure(errors, image);
  return cause ?? diagnose('image-not-pulled', `${image} is not on the node yet.`);
}
