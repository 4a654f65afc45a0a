import { mkdirSync, rmSync } from 'node:fs';
import { runCommand, type Scope } from '../system/command.ts';
import { readFile } from '../system/files.ts';
import { withoutProxy } from '../system/proxy.ts';

export type EtcdadmCall = Scope & {
  repository: string;
  version: string;
  cipherSuites?: string;
  /** The members to join; none for the first. */
  endpoints: string[];
  address: string;
};

const etcdadmPki = '/var/lib/etcd/pki';
export const etcdadmData = '/var/lib/etcd/data';
const manifestFolder = '/tmp/bootstrapctl/manifests';

/**
 * Only two of its phases are ever run. Of the rest, `init install` wipes the data directory, `join membership` and
 * `join configure` repeat what `join start` does, and the others do nothing when the kubelet runs etcd.
 */
async function runPhase(phase: 'certificates' | 'start', call: EtcdadmCall): Promise<void> {
  const { repository, version, cipherSuites, endpoints, address, signal, log } = call;
  const args = [
    ...(endpoints.length > 0 ? ['join', 'phase', phase, endpoints.join(',')] : ['init', 'phase', phase]),
    ...['--version', version, '--init-system', 'kubelet', '--image-repository', repository],
    ...['--certs-dir', etcdadmPki, '--data-dir', etcdadmData, '--kubelet-pod-manifest-path', manifestFolder],
    ...['--bind-address', address, ...(cipherSuites ? ['--cipher-suites', cipherSuites] : [])],
  ];
  await runCommand('/opt/bin/etcdadm', args, { signal, log, env: withoutProxy() });
}

export function makeCertificates(call: EtcdadmCall): Promise<void> {
  return runPhase('certificates', call);
}

/** On a join, this wipes the data directory unless our member has started, and adds a voter unless it is listed. */
export async function makeManifest(call: EtcdadmCall): Promise<string> {
  rmSync(manifestFolder, { recursive: true, force: true });
  mkdirSync(manifestFolder, { recursive: true });
  await runPhase('start', call);
  const manifest = latestManifest();
  if (!manifest) throw new Error('etcdadm wrote no manifest.');
  return manifest;
}

/** It is in the container, and goes with it. */
export function latestManifest(): string | undefined {
  return readFile(`${manifestFolder}/etcd.manifest`);
}
