import { DiagnosedError, type Diagnosis, diagnose } from '../diagnoses/diagnosis.ts';
import { printable } from '../input/text.ts';
import { checkImages } from '../workstation/bundles/check.ts';
import { readFleet } from '../workstation/bundles/clusters.ts';
import { readSource } from '../workstation/bundles/file.ts';
import { isStock } from '../workstation/bundles/image.ts';
import { type Entry, readEntries, selectEntries, suitsBundlesOverride } from '../workstation/bundles/manifest.ts';
import { applyChanges, planChanges } from '../workstation/bundles/replace.ts';
import { predictRollout } from '../workstation/bundles/rollout.ts';
import { describeDiagnosis, exitCodes, print, printJson, wrap } from './output.ts';
import { describeRollout } from './rollout-text.ts';

type Options = { image?: string[]; list?: boolean; check?: boolean; clusters?: string; json?: boolean };
type Wanted = Map<string, string | undefined>;
type Row = Pick<Entry, 'bundles' | 'version' | 'image' | 'stock'>;

class UsageError extends Error {}

export async function bundles(file: string, options: Options): Promise<number> {
  try {
    const wanted = parseOptions(file, options);
    if (!options.list && !options.check) return await replace(file, wanted, options);
    const entries = readEntries(await readSource(file, 'bundles-unreadable'));
    return (options.list ? list : check)(entries, wanted, options);
  } catch (error) {
    if (error instanceof UsageError) {
      printAside(wrap('error: ', error.message));
      return exitCodes.usage;
    }
    if (!(error instanceof DiagnosedError)) throw error;
    if (options.json) printJson({ diagnoses: [error.diagnosis] });
    else printDiagnosis(error.diagnosis);
    return exitCodes.problem;
  }
}

function parseOptions(file: string, { image = [], list, check, clusters }: Options): Wanted {
  if (list && check) throw new UsageError('Give either --list or --check.');
  if (!list && !check && image.length === 0) throw new UsageError('Give --image VERSION=REF, --list or --check.');
  if (clusters !== undefined && (list || check)) throw new UsageError('--clusters does not go with --list or --check.');
  if (file === '-' && clusters === '-') throw new UsageError('Only one of FILE and --clusters can be standard input.');
  const wanted: Wanted = new Map();
  for (const argument of image) {
    const [, version, reference] = /^v?(1\.\d+)(?:=(.+))?$/s.exec(argument.trim()) ?? [];
    if (!version) throw new UsageError('--image takes a Kubernetes minor and an image, as in 1.34=REGISTRY/NAME:TAG.');
    if (list && reference) throw new UsageError(`With --list, name only the version: --image ${version}.`);
    if (!list && !check && !reference) throw new UsageError(`--image ${version} needs an image: ${version}=REF.`);
    if (wanted.has(version) && wanted.get(version) !== reference) {
      throw new UsageError(`--image gives ${version} twice, with different images.`);
    }
    wanted.set(version, reference);
  }
  return wanted;
}

function list(entries: Entry[], wanted: Wanted, { json }: Options): number {
  const versions = selectEntries(entries, [...wanted.keys()]).map(({ bundles, version, image, stock }) => ({
    bundles,
    version,
    image,
    stock,
  }));
  if (json) {
    printJson({ versions });
    return exitCodes.fine;
  }
  print(table(versions).map(printable));
  if (versions.some(({ stock }) => !stock))
    note("Take BASE from the release's own manifest: a custom image is no base.");
  return exitCodes.fine;
}

function check(entries: Entry[], wanted: Wanted, { json }: Options): number {
  const versions = checkImages(entries, wanted);
  const stock = [...new Set(versions.filter(({ stock }) => stock).map(({ version }) => version))].join(', ');
  const diagnoses = stock ? [diagnose('bundles-stock-image', `Kubernetes ${stock} would boot the stock image.`)] : [];
  if (json) {
    printJson({ versions, diagnoses });
  } else {
    const answer = stock ? `Failed: the stock image remains for ${stock}.` : 'Passed: no stock image.';
    print([answer, ...table(versions)].map(printable));
    for (const { version, differsFrom } of versions) {
      if (differsFrom) note(`${version} has another custom image than ${differsFrom}.`);
    }
    diagnoses.forEach(printDiagnosis);
  }
  return stock ? exitCodes.problem : exitCodes.fine;
}

async function replace(file: string, wanted: Wanted, { clusters: clustersFile, json }: Options): Promise<number> {
  const source = await readSource(file, 'bundles-unreadable');
  const entries = readEntries(source);
  const changes = planChanges(entries, new Map([...wanted].map(([version, image = '']) => [version, image])));
  const manifest = applyChanges(source, changes);
  const fleet = clustersFile !== undefined && readFleet(await readSource(clustersFile, 'bundles-clusters-unreadable'));
  const clusters = fleet ? predictRollout(fleet, entries, changes) : undefined;
  const notes = changes
    .filter(({ replacement }) => isStock(replacement))
    .map(({ version }) => `The new image of ${version} has a stock name and tag, so --check takes it for stock.`);
  if (!selectEntries(entries, [...wanted.keys()]).every(suitsBundlesOverride)) {
    notes.push('kubectl can read this file. --bundles-override cannot: it needs the Bundles first, and not in a List.');
  }

  if (json) {
    const changed = changes.map(({ bundles, version, image, replacement }) => ({
      bundles,
      version,
      from: image,
      to: replacement,
    }));
    printJson({ changes: changed, clusters, notes, manifest });
  } else {
    await printWhole(source.encode(manifest));
    if (clusters) printAside(describeRollout(clusters));
    notes.forEach(note);
  }
  const undecided = clusters?.some(({ nodeGroups }) => nodeGroups.some(({ verdict }) => verdict === 'unknown'));
  return undecided ? exitCodes.problem : exitCodes.fine;
}

/** Images are never folded, so that they can be pasted. */
function table(rows: Row[]): string[] {
  const several = new Set(rows.map(({ bundles }) => bundles)).size > 1;
  return rows.flatMap(({ bundles, version, image, stock }, index) => [
    ...(several && bundles !== rows[index - 1]?.bundles ? [`${bundles}:`] : []),
    `${version}  ${stock ? 'stock ' : 'custom'}  ${image}`,
  ]);
}

/** Waits for the write, so that exiting cuts nothing off. A reader that leaves early, like `head`, is not an error. */
async function printWhole(bytes: Buffer): Promise<void> {
  const error = await new Promise<NodeJS.ErrnoException | null | undefined>((resolve) => {
    process.stdout.write(bytes, (error) => {
      // The stream emits the same error next, which would end the process.
      if (error) process.stdout.once('error', () => {});
      resolve(error);
    });
  });
  if (error && error.code !== 'EPIPE') throw error;
}

/** Writes to standard error, because standard output carries the manifest. */
function printAside(lines: string[]): void {
  process.stderr.write(`${lines.join('\n')}\n`);
}

function note(text: string): void {
  printAside(wrap('Note: ', printable(text)));
}

function printDiagnosis(diagnosis: Diagnosis): void {
  const { seen, place } = diagnosis;
  printAside(describeDiagnosis({ ...diagnosis, seen: printable(seen), place: place && printable(place) }));
}
