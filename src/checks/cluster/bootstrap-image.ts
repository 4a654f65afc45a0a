import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { type Findings, fine, warning } from '../finding.ts';

/** What a new machine would boot. `mirrored` is the name that was asked of a mirror, and `cause` why it did not say. */
export type BootImage = {
  image: string;
  runs: 'bootstrapctl' | 'stock' | 'other' | 'nothing' | 'unknown';
  mirrored?: string;
  cause?: Diagnosis;
};

/** The image in the cluster's template, and the one that its Bundles gives it at the next change. */
export type NextImages = { template?: BootImage; installed?: BootImage };

export function checkNextImage({ template, installed }: NextImages): Findings {
  const problem =
    (installed && whyStock(installed, 'adopt-bundles-differ', 'The installed Bundles')) ??
    (template && whyStock(template, 'adopt-template-differs', "The control plane's template"));
  if (problem) return warning(problem);
  return fine(`The next control plane gets ${(template ?? installed)?.image}, and does not run the stock program.`);
}

/** Says why a machine would or could run the stock image. `source` names the object that holds the image's name. */
export function whyStock(boot: BootImage, id: Diagnosis['id'], source: string): Diagnosis | undefined {
  const { image, runs, mirrored: place, cause } = boot;
  const inMirror = (seen: string) =>
    diagnose('adopt-mirror-not-ours', `${source} has a stock name. ${seen}`, { place });
  if (cause) return { ...cause, seen: `${source} has a stock name, and its mirror could not be asked: ${cause.seen}` };
  if (runs === 'nothing') return inMirror('The mirror lacks it, so a new machine gets the stock image or nothing.');
  if (runs !== 'stock') return undefined;
  return place
    ? inMirror('The mirror serves the stock image.')
    : diagnose(id, `${source} has the stock image, ${image}.`);
}
