import { type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { kubeletExit } from './kubelet-exits.ts';
import type { Machine } from './machine.ts';
import { pullFailure } from './pull-errors.ts';

/** Why the image is not on the node yet. */
export async function explainPull(machine: Machine, image: string): Promise<Diagnosis> {
  const { files, kubelet } = machine;
  const [unit, errors] = await Promise.all([
    kubelet.unit(machine).catch(() => undefined),
    kubelet.recentErrors(machine),
  ]);
  const cause = (unit && kubeletExit(files, unit, errors)) ?? pullFailure(errors, image);
  return cause ?? diagnose('image-not-pulled', `${image} is not on the node yet.`);
}
