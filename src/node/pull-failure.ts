import { type Diagnosis, diagnose, isSymptom } from '../diagnoses/diagnosis.ts';
import { askKubelet, kubeletExit } from './kubelet-exits.ts';
import type { Machine } from './machine.ts';
import { pullFailure } from './pull-errors.ts';

/** Why the images are not on the node yet. A pull that fails says more than one that is only slow. */
export async function explainPulls(machine: Machine, images: string[]): Promise<Diagnosis> {
  const { unit, errors } = await askKubelet(machine);
  const exit = unit && kubeletExit(machine.files, unit, errors);
  if (exit) return exit;
  const causes = images.map(
    (image) => pullFailure(errors, image) ?? diagnose('image-not-pulled', `${image} is not on the node yet.`),
  );
  const failure = causes.find((cause) => !isSymptom(cause));
  return failure ?? diagnose('image-not-pulled', causes.map(({ seen }) => seen).join('\n'));
}
