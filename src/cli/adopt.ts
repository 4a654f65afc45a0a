import packageJson from '../../package.json' with { type: 'json' };
import { printable } from '../redaction/exit.ts';
import type { Addition } from '../workstation/adopt/compose.ts';
import { buildLayerInCheckout, readLayer } from '../workstation/adopt/layer.ts';
import { adoptInMirror, undoInMirror } from '../workstation/adopt/mirror.ts';
import { type MirrorState, mirrorState } from '../workstation/adopt/mirror-state.ts';
import { type Adoption, findStocks, planBuild, publish } from '../workstation/adopt/publish.ts';
import { withRegistries } from '../workstation/adopt/registry.ts';
import { stockEntry } from '../workstation/adopt/stock.ts';
import { type BundleEntry, readEntries, selectEntries } from '../workstation/bundles/manifest.ts';
import { readSource, type Source } from '../workstation/bundles/objects.ts';
import { applyChanges, planChanges } from '../workstation/bundles/replace.ts';
import { predictRollout } from '../workstation/bundles/rollout.ts';
import { type AdoptOptions, type AdoptRequest, parseAdoptOptions } from './adopt-options.ts';
import { describeImages, describeMirror, describeSwitches } from './adopt-text.ts';
import * as command from './manifest-command.ts';
import { exitCodes, print, printAside, printJson } from './output.ts';

export function adopt(file: string, options: AdoptOptions): Promise<number> {
  return command.explainingFailures(options.json, async () => {
    const request = parseAdoptOptions(file, options);
    const source = await readSource(file, 'bundles-unreadable');
    const entries = readEntries(source);
    const stocks = request.versions.map((version) => stockEntry(entries, version));

    return withRegistries(request.caFile, (registries) => {
      const { mirror, from, dryRun = false } = request;
      const adoption = { registries, stocks, mirror: mirror ?? from, dryRun, report };
      if (!mirror) return pushUnderOwnName(request, adoption, source, entries);
      return request.verify ? verifyMirror(request, adoption, mirror) : switchMirror(request, adoption);
    });
  });
}

async function pushUnderOwnName(request: AdoptRequest, adoption: Adoption, source: Source, entries: BundleEntry[]) {
  const clusterList = await command.readClusters(request.clusters);
  const addition = await readAddition(request);
  const builds = (await findStocks(adoption)).map((found) => planBuild(found, addition, `${request.to}/bootstrapctl:`));
  // The manifest is edited first, so that one which cannot be edited costs no push.
  const changes = planChanges(entries, new Map(builds.map(({ stock, name }) => [stock.version, name])));
  const manifest = applyChanges(source, changes);
  const absent = await publish(adoption, builds);

  const { dryRun } = adoption;
  const images = builds.map((build) => ({
    version: build.stock.version,
    base: build.stock.image,
    image: build.name,
    digest: build.image.digest,
    existed: !absent.includes(build),
  }));
  const clusters = clusterList && predictRollout(clusterList, entries, changes);
  const notes = command.notesOnForm(selectEntries(entries, request.versions));
  // A dry run's manifest would name images that do not exist.
  const result = { dryRun, images, clusters, notes, manifest: dryRun ? undefined : manifest };
  return command.printEdited(source, result, request.json, describeImages(images, dryRun));
}

async function switchMirror(request: AdoptRequest, adoption: Adoption): Promise<number> {
  const switches = await (request.undo ? undoInMirror(adoption) : adoptInMirror(adoption, await readAddition(request)));
  if (request.json) printJson({ dryRun: adoption.dryRun, switches });
  else print(describeSwitches(switches, request));
  return exitCodes.fine;
}

async function verifyMirror(request: AdoptRequest, { registries, stocks }: Adoption, mirror: string): Promise<number> {
  const expected = request.layer === undefined ? undefined : await readAddition(request);
  const versions: MirrorState[] = [];
  for (const stock of stocks) versions.push(await mirrorState(registries, stock, mirror, expected));
  const diagnoses = versions.flatMap(({ diagnosis }) => diagnosis ?? []);
  return command.printFindings({ versions, diagnoses }, request.json, describeMirror(versions));
}

async function readAddition({ layer: file, environment }: AdoptRequest): Promise<Addition> {
  const layer = await readLayer(file ?? (await buildLayerInCheckout(report)));
  report(`Layer: bootstrapctl ${layer.version}, ${Math.ceil(layer.bytes.length / 1e6)} MB, checksum correct.`);
  if (layer.version !== packageJson.version && environment.length > 0) {
    command.note(`The settings were checked by version ${packageJson.version}, but the layer is ${layer.version}.`);
  }
  return { layer, environment };
}

function report(line: string): void {
  printAside([printable(line)]);
}
