import type { EtcdadmConfig } from '../../input/user-data/user-data.ts';
import type { Machine, Writers } from '../../node/machine.ts';
import { requireAddress } from '../../node/profile.ts';
import type { FileReader } from '../../system/files.ts';
import { withoutProxy } from '../../system/network/proxy.ts';

const etcdadmPki = '/var/lib/etcd/pki';
export const etcdadmData = '/var/lib/etcd/data';
const manifestFolder = '/tmp/bootstrapctl/manifests';
const wholeManifest = `${manifestFolder}/etcd.whole`;

function configOf({ profile }: Machine): EtcdadmConfig {
  if (!profile.etcdadm) throw new Error('This is no etcdadm role.');
  return profile.etcdadm;
}

/**
 * Only two of etcdadm's phases are ever run. Of the rest, `init install` wipes the data directory, `join membership`
 * and `join configure` repeat what `join start` does, and the others do nothing when the kubelet runs etcd.
 */
async function runPhase(machine: Machine, { run }: Writers, phase: 'certificates' | 'start'): Promise<void> {
  const { profile, env, signal, log } = machine;
  const { repository, version, cipherSuites, endpoints } = configOf(machine);
  const args = [
    ...(profile.isFirst ? ['init', 'phase', phase] : ['join', 'phase', phase, endpoints.join(',')]),
    ...['--version', version, '--init-system', 'kubelet', '--image-repository', repository],
    ...['--certs-dir', etcdadmPki, '--data-dir', etcdadmData, '--kubelet-pod-manifest-path', manifestFolder],
    ...['--bind-address', requireAddress(profile), ...(cipherSuites ? ['--cipher-suites', cipherSuites] : [])],
  ];
  await run('/opt/bin/etcdadm', args, { signal, log, env: withoutProxy(env) });
}

export function makeCertificates(machine: Machine, writers: Writers): Promise<void> {
  return runPhase(machine, writers, 'certificates');
}

/** On a join, etcdadm wipes the data directory unless our member has started, and adds a voter unless it is listed. */
export async function makeManifest(machine: Machine, writers: Writers): Promise<string> {
  writers.disk.discard(manifestFolder);
  writers.disk.makeFolder(manifestFolder);
  await runPhase(machine, writers, 'start');
  const manifest = machine.files.text(`${manifestFolder}/etcd.manifest`);
  if (!manifest) throw new Error('etcdadm wrote no manifest.');
  // A power loss keeps the container's files and can tear etcdadm's own, so later looks read an atomic copy.
  writers.disk.write(wholeManifest, manifest);
  return manifest;
}

/** The file is inside the container, so a restart may lose it. */
export function etcdadmManifest(files: FileReader): string | undefined {
  return files.text(wholeManifest);
}

export function etcdadmImage(machine: Machine): string {
  const { repository, version } = configOf(machine);
  return `${repository}:v${version}`;
}
