import { basename, dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { createTar } from 'nanotar';
import { hostPaths, hostView, persistentPaths } from '../bottlerocket/paths.ts';
import { lastLines, podLogFiles } from '../bottlerocket/pod-logs.ts';
import { withCommands } from '../diagnoses/commands.ts';
import { migrate, splitAtPodWords } from '../diagnoses/stored.ts';
import { allManifests } from '../kubeadm/outputs.ts';
import { readSettings } from '../node/input.ts';
import type { Readers } from '../node/machine.ts';
import { latestStatePath } from '../node/state.ts';
import { quotesWorkloads } from '../redaction/component-log.ts';
import { printableJson, printableText } from '../redaction/exit.ts';
import { publicManifest } from '../redaction/manifest.ts';
import { ownPodNames } from '../redaction/own-pods.ts';
import { redactQuotedLines } from '../redaction/quoted.ts';
import { publicSettings, withoutQuotedSettings } from '../redaction/settings.ts';
import type { Scope } from '../system/command.ts';
import { errorMessage, unlessThrows } from '../system/errors.ts';
import type { FileReader } from '../system/files.ts';
import { olderLog } from '../system/log-file.ts';
import { examine } from './examine.ts';

/** Texts by file name. */
type Parts = Record<string, string | undefined>;

const bytesOfPodLog = 256 * 1024;
const linesOfComponentLog = 2000;
const longestTarName = 100;
const withheldExcerpt = 'Withheld: this pod is not part of the control plane.';

/** A static pod's UID is a hash, and has no dashes. */
const staticPodFolder = /_[0-9a-f]{32}$/;
/** The container has the component's name too, which tells etcd from a pod such as etcd-backup. */
const controlPlaneFolder = new RegExp(String.raw`/kube-system_(${ownPodNames.source})-[^/]+/\1/`);
/** The fields of the state, the log and doctor's results that may quote another program. */
const quotingField = /^(?:seen|evidence|lastError|msg|note)$/;

/** A gzipped tar. A part that cannot be collected holds the reason instead. */
export async function makeSupportBundle(machine: Readers & Scope): Promise<Buffer> {
  const { files } = machine;
  const orReason = (work: Promise<string>) =>
    work.catch((error: unknown) => printableText(`Not collected: ${errorMessage(error)}\n`));
  const [doctor, settings, kubelet, appliers] = await Promise.all([
    orReason(examine(machine).then((examination) => JSON.stringify(examination))),
    orReason(machine.host.all(machine).then((all) => printableJson(publicSettings(all), 2))),
    orReason(machine.kubelet.journal(2000, machine)),
    orReason(machine.host.journal(2000, machine)),
  ]);
  // The settings and the manifests come first, since the redactor learns from them what the logs must not repeat.
  const parts: Parts = {
    'settings.json': settings,
    ...manifests(files),
    'doctor.json': publicJson(doctor, 2),
    'state.json': publicJson(files.text(latestStatePath(files)) ?? '', 2),
    'config.yaml': publicConfig(files),
    'bootstrapctl.log': publicLog(files),
    'kubelet.log': publicLines(kubelet.split('\n')),
    'appliers.log': publicLines(appliers.split('\n').map(withoutQuotedSettings)),
    ...podLogs(files),
  };
  const entries = Object.entries(parts).flatMap(([name, data]) => {
    const attrs = { mode: '644' };
    return data ? [{ name: `support-bundle/${name}`.slice(0, longestTarName), data, attrs }] : [];
  });
  return gzipSync(createTar(entries));
}

function publicLines(lines: string[]): string {
  return printableText(redactQuotedLines(lines.join('\n')));
}

function manifests(files: FileReader): Parts {
  const parts: Parts = {};
  for (const [name, text] of Object.entries(allManifests(files))) {
    parts[`kubeadm-manifests/${name}.yaml`] = printableText(publicManifest(text));
  }
  for (const name of files.list(hostPaths.staticPods)) {
    const text = files.text(join(hostPaths.staticPods, name)) ?? '';
    parts[`static-pods/${name}.yaml`] = printableText(publicManifest(text));
  }
  return parts;
}

/** An earlier release may have written the state and the log, so what they quote is redacted again. */
function publicJson(text: string, indent?: number): string {
  const value: unknown = unlessThrows(() => JSON.parse(text, migrate));
  // In a file that is torn, nothing shows where a pod's words end.
  if (value === undefined) return publicQuote(text.replace(/"excerpt":.*/s, ''));
  return printableJson(value, indent, (key, item) => {
    if (key === 'excerpt') return item && withheldExcerpt;
    return typeof item === 'string' && quotingField.test(key) ? publicQuote(item) : withCommands(key, item);
  });
}

function publicQuote(text: string): string {
  return publicLines([splitAtPodWords(text).ours]);
}

function publicLog(files: FileReader): string {
  const text = [olderLog(persistentPaths.log), persistentPaths.log].map((path) => files.text(path)).join('');
  const lines = text.split('\n');
  return lines.map((line) => publicJson(line)).join('\n');
}

/** People type config.yaml, so only the settings that it validly gives are shown. */
function publicConfig(files: FileReader): string {
  const { overrides, problems } = readSettings({ files, env: {} }, {});
  const settings = overrides.map(({ name, value }) => `${name}: ${value}\n`);
  const notes = problems.map(({ id, place }) => `# ${place}: ${id}\n`);
  return [...settings, ...notes].join('');
}

/** Nothing is known of what other programs log, so only the control plane's logs are collected. */
function podLogs(files: FileReader): Parts {
  const paths = podLogFiles(files, (folder) => staticPodFolder.test(folder)).filter((path) => path.endsWith('.log'));
  const parts: Parts = {};
  for (const [index, path] of paths.entries()) {
    const container = basename(dirname(path));
    const name = `pod-logs/${index}-${container}-${basename(path)}`;
    // The filter needs whole entries without the runtime's prefix. Each of those has a time of its own.
    const lines = (): string[] =>
      quotesWorkloads.test(container)
        ? lastLines(files, { path, container }, linesOfComponentLog)
        : files.tail(path, bytesOfPodLog);
    parts[name] = controlPlaneFolder.test(path)
      ? publicLines(lines())
      : `${withheldExcerpt} On the host, its log is ${hostView(path)}\n`;
  }
  return parts;
}
