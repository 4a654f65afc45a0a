import packageJson from '../../package.json' with { type: 'json' };
import { printable, Verbatim } from '../redaction/exit.ts';
import { buildLayerInCheckout } from '../workstation/adopt/checkout.ts';
import type { Addition } from '../workstation/adopt/compose.ts';
import { readLayer } from '../workstation/adopt/layer.ts';
import { adoptInMirror, undoInMirror } from '../workstation/adopt/mirror.ts';
import { type MirrorState, mirrorState } from '../workstation/adopt/mirror-state.ts';
import { withRegistries } from '../workstation/adopt/open.ts';
import { planBuilds } from '../workstation/adopt/own-name.ts';
import { publish, type Session } from '../workstation/adopt/publish.ts';
import { stockEntry } from '../workstation/adopt/stock.ts';
import { readSource, type SourceFile } from '../workstation/bundles/file.ts';
import { type Entry, readEntries } from '../workstation/bundles/manifest.ts';
import { applyChanges, planChanges } from '../workstation/bundles/replace.ts';
import { predictRollout } from '../workstation/bundles/rollout.ts';
import { type AdoptOptions, type AdoptRequest, parseAdoptOptions } from './adopt-options.ts';
import { describeImages, describeMirror, describeSwitches } from './adopt-text.ts';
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
import { exitCodes, print, printJson } from './output.ts';
import { describeRollout } from './rollout-text.ts';

type Job = { request: AdoptRequest; session: Session; source: SourceFile; entries: Entry[]; stocks: Entry[] };

export function adopt(file: string, options: AdoptOptions): Promise<number> {
  return explainingFailures(options.json, async () => {
    const request = parseAdoptOptions(file, options);
    const source = await readSource(file, 'bundles-unreadable');
    const entries = readEntries(source);
    const stocks = request.versions.map((version) => stockEntry(entries, version));

    return withRegistries(request.caFile, (registries, scratch) => {
      const report = (line: string): void => printAside([printable(line)]);
      const session = { registries, scratch, report, dryRun: Boolean(request.dryRun) };
      const job = { request, session, source, entries, stocks };
      if (request.to) return underOwnName(job);
      return request.verify ? verifyMirror(job) : switchMirror(job);
    });
  });
}

async function underOwnName(job: Job): Promise<number> {
  const { request, session, source, entries, stocks } = job;
  const fleet = await readClusters(request.clusters);
  const route = { to: request.registry, from: request.from };
  const builds = await planBuilds(session, stocks, await additionOf(job), route);
  // The manifest is edited first, so that one which cannot be edited costs no push.
  const changes = planChanges(entries, new Map(builds.map(({ stock, name }) => [stock.version, name])));
  const manifest = applyChanges(source, changes);
  const absent = await publish(session, builds);

  const { dryRun } = session;
  const images = builds.map((build) => ({
    version: build.stock.version,
    base: build.stock.image,
    image: build.name,
    digest: build.image.digest,
    existed: !absent.includes(build),
  }));
  const clusters = fleet && predictRollout(fleet, entries, changes);
  const notes = formNotes(stocks);
  if (request.json) {
    printJson({ dryRun, images, clusters, notes, manifest: dryRun ? undefined : new Verbatim(manifest) });
  } else {
    // A dry run's manifest would name images that do not exist.
    if (!dryRun) await printWhole(source.encode(manifest));
    printAside(describeImages(images, dryRun));
    if (clusters) printAside(['', ...describeRollout(clusters)]);
    notes.forEach(note);
  }
  return rolloutExitCode(clusters);
}

async function switchMirror(job: Job): Promise<number> {
  const { request, session, stocks } = job;
  const switches = request.undo
    ? await undoInMirror(session, stocks, request.registry)
    : await adoptInMirror(session, stocks, await additionOf(job), request.registry);
  if (request.json) printJson({ dryRun: session.dryRun, switches });
  else print(describeSwitches(switches, request));
  return exitCodes.fine;
}

async function verifyMirror(job: Job): Promise<number> {
  const { request, session, stocks } = job;
  const expected = request.layer === undefined ? undefined : await additionOf(job);
  const versions: MirrorState[] = [];
  for (const stock of stocks) versions.push(await mirrorState(session.registries, stock, request.registry, expected));
  const diagnoses = versions.flatMap(({ diagnosis }) => diagnosis ?? []);
  if (request.json) {
    printJson({ versions, diagnoses });
  } else {
    print(describeMirror(versions));
    diagnoses.forEach(printDiagnosis);
  }
  return diagnoses.length > 0 ? exitCodes.problem : exitCodes.fine;
}

async function additionOf({ request, session }: Job): Promise<Addition> {
  const layer = await readLayer(request.layer ?? (await buildLayerInCheckout(session.report)));
  session.report(`Layer: bootstrapctl ${layer.version}, ${Math.ceil(layer.bytes.length / 1e6)} MB, checksum correct.`);
  if (layer.version !== packageJson.version && request.environment.length > 0) {
    note(`The settings were checked by version ${packageJson.version}, but the layer is ${layer.version}.`);
  }
  return { layer, environment: request.environment };
}
