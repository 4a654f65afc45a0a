import { readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { runCommand, type Scope } from '../system/command.ts';
import { unlessThrows } from '../system/errors.ts';
import { flush, listFolder, makeLink, readFile, writeAtomically } from '../system/files.ts';
import { isKeyPair } from '../system/pki.ts';
import type { KubernetesSettings } from './host-settings.ts';
import { hostRoot, onHost } from './paths.ts';

export function nodeNameOf(settings: KubernetesSettings): string {
  return (settings['hostname-override'] || hostname()).toLowerCase();
}

const pkiFolder = '/var/lib/kubelet/pki';
const currentCredential = `${pkiFolder}/kubelet-client-current.pem`;

/** Deleting the current certificate is the usual cure for an expired one, so any at all counts. */
export function kubeletHasEverJoined(): boolean {
  return listFolder(onHost(pkiFolder)).some((name) => /^kubelet-client-.*\.pem$/.test(name));
}

/** The kubelet's own certificate and key, once it has them. */
export function kubeletCredential(): string | undefined {
  // The link is absolute, so it must be followed on the host's side.
  const target = unlessThrows(() => readlinkSync(onHost(currentCredential))) ?? currentCredential;
  const pem = readFile(onHost(resolve(pkiFolder, target)));
  return isKeyPair(pem, pem) ? pem : undefined;
}

/** As a link, since the kubelet refuses to replace anything else when it gets its next certificate. */
export function giveKubeletCredential(pem: string): void {
  const file = `${pkiFolder}/kubelet-client-kubeadm.pem`;
  writeAtomically(onHost(file), pem);
  makeLink(onHost(currentCredential), file);
  flush([onHost(file)]);
}

/** The kubelet keeps a pod's folder until it has wholly ended the pod. A static pod's UID is a hash, with no dashes. */
export function holdsStaticPodWith(container: string): boolean {
  const folder = onHost('/var/lib/kubelet/pods');
  return listFolder(folder).some(
    (uid) => !uid.includes('-') && listFolder(`${folder}/${uid}/containers`).includes(container),
  );
}

/** What the kubelet reports in its Node's `nodeInfo`. */
export function machineIdentity(): { machineId?: string; systemUuid?: string } {
  const read = (path: string) =>
    unlessThrows(() => readFile(path))
      ?.trim()
      .toLowerCase() || undefined;
  return { machineId: read(onHost('/etc/machine-id')), systemUuid: read('/sys/class/dmi/id/product_uuid') };
}

function runOnHost(program: string, args: string[], scope: Scope): Promise<string> {
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin`, SYSTEMD_IGNORE_CHROOT: '1', SYSTEMD_COLORS: '0' };
  return runCommand('chroot', [hostRoot, `/usr/bin/${program}`, ...args], { ...scope, env, quiet: true });
}

let version: string | undefined;

export async function kubeletVersion(scope: Scope): Promise<string> {
  version ??= (await runOnHost('kubelet', ['--version'], scope)).replace('Kubernetes ', '');
  return version;
}

/** For example `active (running)`, and how often systemd has restarted it. */
export async function kubeletUnit(scope: Scope): Promise<{ active: boolean; state: string; restarts: number }> {
  const shown = await runOnHost('systemctl', ['show', 'kubelet', '--property=ActiveState,SubState,NRestarts'], scope);
  const value = (name: string) => new RegExp(`^${name}=(.*)`, 'm').exec(shown)?.[1];
  const state = `${value('ActiveState')} (${value('SubState')})`;
  return { active: value('ActiveState') === 'active', state, restarts: Number(value('NRestarts') ?? 0) };
}

export function kubeletJournal(lines: number, scope: Scope): Promise<string> {
  return runOnHost('journalctl', ['--unit=kubelet', '--boot', `--lines=${lines}`, '--output=cat', '--no-pager'], scope);
}

/** Its latest distinct errors that mention `subject`. Evidence only, so a journal that cannot be read gives none. */
export async function kubeletErrors(scope: Scope, subject = ''): Promise<string[]> {
  const journal = await kubeletJournal(300, scope).catch(() => '');
  const errors = journal
    .split('\n')
    .filter((line) => /^[EF]\d{4} |^error/i.test(line) && line.includes(subject))
    .map((line) =>
      line
        .replace(/^[EF]\d{4} [^\]]*\] /, '')
        .replace(/\\*"/g, '')
        .slice(0, 240)
        .trim(),
    );
  return [...new Set(errors.reverse())].slice(0, 3).reverse();
}
