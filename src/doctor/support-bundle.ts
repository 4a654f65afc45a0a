import { basename, dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { createTar } from 'nanotar';
import { parseDocument, visit } from 'yaml';
import { hostPaths, persistentPaths } from '../bottlerocket/paths.ts';
import { podLogFiles } from '../bottlerocket/pod-logs.ts';
import { allManifests } from '../kubeadm/outputs.ts';
import type { Senses } from '../node/machine.ts';
import type { Scope } from '../system/command.ts';
import { errorMessage } from '../system/errors.ts';
import type { FileReader } from '../system/files.ts';
import { olderLog } from '../system/log-file.ts';
import { isMapping } from '../system/mapping.ts';
import {
  lineRedactor,
  redact,
  redacted,
  redactedJson,
  rememberSecret,
  rememberUrlPassword,
  withoutUserInfo,
} from '../system/redact.ts';
import { examine } from './examine.ts';

const bytesOfPodLog = 256 * 1024;
const longestTarName = 100;

/** Settings whose values stay out, whatever they look like. Manifests are added apart, decoded and redacted. */
const withheld = /user-data|token|password|secret|credentials?$|^auth$|(?:^|[-_])key$|^config$|^manifest$|^username$/i;

/** A gzipped tar. A part that cannot be collected holds the reason instead. */
export async function makeSupportBundle(machine: Senses & Scope): Promise<Buffer> {
  const { files } = machine;
  const orReason = (work: Promise<string>) => work.catch((error: unknown) => `Not collected: ${errorMessage(error)}\n`);
  const [doctor, settings, kubelet] = await Promise.all([
    orReason(examine(machine).then((examination) => redactedJson(examination, 2))),
    orReason(machine.host.all(machine).then((all) => redactedJson(withoutSecrets(all), 2))),
    orReason(machine.kubelet.journal(2000, machine)),
  ]);
  const parts: Record<string, string | undefined> = {
    'doctor.json': doctor,
    'settings.json': settings,
    'kubelet.log': kubelet,
    'state.json': files.text(persistentPaths.state),
    'config.yaml': files.text(persistentPaths.config),
    'bootstrapctl.log': [olderLog(persistentPaths.log), persistentPaths.log].map((path) => files.text(path)).join(''),
  };
  for (const [name, text] of Object.entries(allManifests(files)))
    parts[`kubeadm-manifests/${name}.yaml`] = withoutSecretEnv(text);
  for (const name of files.list(hostPaths.staticPods)) {
    parts[`static-pods/${name}.yaml`] = withoutSecretEnv(files.text(join(hostPaths.staticPods, name)) ?? '');
  }
  for (const [index, path] of podLogPaths(files).entries()) {
    const name = `pod-logs/${index}-${basename(dirname(path))}-${basename(path)}`;
    parts[name] = files.tail(path, bytesOfPodLog).map(lineRedactor()).join('\n');
  }
  const entries = Object.entries(parts).flatMap(([name, text]) => {
    const attrs = { mode: '644' };
    return text ? [{ name: `support-bundle/${name}`.slice(0, longestTarName), data: redact(text), attrs }] : [];
  });
  return gzipSync(createTar(entries));
}

/** Of static pods only: what a workload logs is not ours to publish. Their UID is a hash, and has no dashes. */
function podLogPaths(files: FileReader): string[] {
  return podLogFiles(files, (folder) => /_[0-9a-f]{32}$/.test(folder)).filter((path) => path.endsWith('.log'));
}

/** The redactor is taught the secrets found here, since the same values may show in logs. */
function withoutSecrets(value: unknown, key = ''): unknown {
  if (withheld.test(key) && typeof value !== 'boolean') {
    if (typeof value === 'string' && /password|secret/i.test(key)) rememberSecret(value);
    return redacted;
  }
  if (Array.isArray(value)) return value.map((item) => withoutSecrets(item));
  if (isMapping(value))
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, withoutSecrets(item, name)]));
  if (typeof value !== 'string' || !key.endsWith('proxy')) return value;
  rememberUrlPassword(value);
  return withoutUserInfo(value);
}

/** In a manifest a variable's name and value are on separate lines, where no pattern for one line sees them. */
function withoutSecretEnv(manifest: string): string {
  const document = parseDocument(manifest);
  let found = false;
  visit(document, {
    Map(_, entry) {
      // kube-vip's bgp_peers holds the peers' passwords.
      if (!entry.has('value') || !/pass|secret|(?<!cluster_)token|_key$|bgp_peers/i.test(String(entry.get('name'))))
        return;
      entry.set('value', redacted);
      found = true;
    },
  });
  if (document.errors.length > 0) return '# Withheld: it does not parse, so its secrets cannot be found.\n';
  return found ? document.toString() : manifest;
}
