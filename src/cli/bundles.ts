import { printable, Verbatim } from '../redaction/exit.ts';
import { withRegistries } from '../workstation/adopt/open.ts';
import { type Verification, verifyImage } from '../workstation/adopt/verify.ts';
import { checkImages, otherImages, stockImages } from '../workstation/bundles/check.ts';
import { readSource } from '../workstation/bundles/file.ts';
import { type FirstCluster, planFirstCluster } from '../workstation/bundles/first.ts';
import { isStock } from '../workstation/bundles/image.ts';
import { type Entry, readEntries, selectEntries } from '../workstation/bundles/manifest.ts';
import { applyChanges, planChanges } from '../workstation/bundles/replace.ts';
import { predictRollout } from '../workstation/bundles/rollout.ts';
import { type BundlesOptions as Options, parseBundlesOptions, type Wanted } from './bundles-options.ts';
import {
  explainingFailures,
  formNotes,
  note,
  printAside,
  printDiagnosis,
  printWhole,
  readClusters,
  rolloutExitCode,
} from './manifest-command.ts';
import { exitCodes, print, printJson, wrap } from './output.ts';
import { describeRollout } from './rollout-text.ts';

type Row = Pick<Entry, 'bundles' | 'version' | 'image' | 'stock'>;

export function bundles(file: string, given: Options): Promise<number> {
  return explainingFailures(given.json, async () => {
    const { wanted, options } = parseBundlesOptions(file, given);
    if (!options.list && !options.check) return replace(file, wanted, options);
    const entries = readEntries(await readSource(file, 'bundles-unreadable'));
    return (options.list ? list : check)(entries, wanted, options);
  });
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

async function check(entries: Entry[], wanted: Wanted, options: Options): Promise<number> {
  const versions = checkImages(entries, wanted);
  const custom = selectEntries(entries, [...wanted.keys()]).filter(({ stock }) => !stock);
  const verified = await verify(custom, ({ image }) => image, options);
  const unverified = verified?.filter(({ diagnosis }) => diagnosis) ?? [];
  const faults = [stockImages(versions), options.exact ? otherImages(versions) : undefined].flatMap((one) => one ?? []);
  const diagnoses = [...faults, ...unverified].flatMap(({ diagnosis }) => diagnosis ?? []);
  const exitCode = diagnoses.length > 0 ? exitCodes.problem : exitCodes.fine;
  if (options.json) {
    printJson({ versions, verified, diagnoses });
    return exitCode;
  }

  const failures = faults.map(({ summary }) => summary);
  if (unverified.length > 0) failures.push(`${unverified.map(({ version }) => version).join(', ')} did not verify`);
  const passed = `Passed: no stock image${verified ? ', and each is built on the stock image of its version' : ''}.`;
  print([failures.length > 0 ? `Failed: ${failures.join('; ')}.` : passed, ...table(versions)].map(printable));
  for (const { version, differsFrom } of versions) {
    if (differsFrom && !options.exact) note(`${version} has another custom image than ${differsFrom}.`);
  }
  diagnoses.forEach(printDiagnosis);
  return exitCode;
}

async function replace(file: string, wanted: Wanted, options: Options): Promise<number> {
  const source = await readSource(file, 'bundles-unreadable');
  const entries = readEntries(source);
  const changes = planChanges(entries, new Map([...wanted].map(([version, image = '']) => [version, image])));
  const manifest = applyChanges(source, changes);
  const fleet = await readClusters(options.clusters);

  const named = selectEntries(entries, [...wanted.keys()]);
  const toVerify = named.filter(({ version, stock }) => wanted.has(version) || !stock);
  const verified = await verify(toVerify, ({ version, image }) => wanted.get(version) ?? image, options);
  const diagnoses = verified?.flatMap(({ diagnosis }) => diagnosis ?? []) ?? [];
  if (diagnoses.length > 0) {
    if (options.json) printJson({ verified, diagnoses });
    else diagnoses.forEach(printDiagnosis);
    return exitCodes.problem;
  }
  if (fleet && options.first !== undefined) {
    return printFirst(planFirstCluster({ ...source, text: manifest }, fleet, options.first), options);
  }

  const clusters = fleet && predictRollout(fleet, entries, changes);
  const stockNamed = changes
    .filter(({ replacement }) => isStock(replacement))
    .map(({ version }) => `The new image of ${version} has a stock name and tag, so --check takes it for stock.`);
  const notes = [...stockNamed, ...formNotes(named)];
  if (options.json) {
    const changed = changes.map(({ bundles, version, image, replacement }) => ({
      bundles,
      version,
      from: image,
      to: replacement,
    }));
    printJson({ changes: changed, verified, clusters, notes, manifest: new Verbatim(manifest) });
  } else {
    await printWhole(source.encode(manifest));
    if (clusters) printAside(describeRollout(clusters));
    notes.forEach(note);
  }
  return rolloutExitCode(clusters);
}

/** Undefined without `--verify`. */
async function verify(
  entries: Entry[],
  imageOf: (entry: Entry) => string,
  options: Options,
): Promise<Verification[] | undefined> {
  if (!options.verify) return undefined;
  return withRegistries(options.caFile, async (registries, scratch) => {
    const results: Verification[] = [];
    for (const entry of entries)
      results.push(await verifyImage({ registries, scratch }, entry, imageOf(entry), options.from));
    return results;
  });
}

async function printFirst(first: FirstCluster, { json }: Options): Promise<number> {
  if (json) {
    printJson({ ...first, objects: new Verbatim(first.objects) });
    return exitCodes.fine;
  }
  await printWhole(Buffer.from(first.objects));
  const effect =
    first.sharedWith.length > 0
      ? `These clusters use them already, and roll at their next change if an image differs: ${first.sharedWith.join(', ')}.`
      : 'That changes no cluster.';
  const steps = [
    `Apply these objects to the management cluster with kubectl apply --server-side. ${effect}`,
    `Set eksaVersion of ${first.cluster} to ${first.eksaVersion}, in Git or with kubectl. Its machines are replaced.`,
    `To go back, set it to ${first.previousEksaVersion}. eksctl anywhere upgrade cluster does that too.`,
  ];
  printAside(steps.flatMap((step, index) => wrap(`${index + 1}. `, printable(step))));
  return exitCodes.fine;
}

/** Images are never folded, so that they can be pasted. */
function table(rows: Row[]): string[] {
  const several = new Set(rows.map(({ bundles }) => bundles)).size > 1;
  return rows.flatMap(({ bundles, version, image, stock }, index) => [
    ...(several && bundles !== rows[index - 1]?.bundles ? [`${bundles}:`] : []),
    `${version}  ${stock ? 'stock ' : 'custom'}  ${image}`,
  ]);
}
