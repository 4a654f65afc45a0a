import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { runTool } from '../../../scripts/image/tools.ts';
import { cached } from './cache.ts';

const PATCH_RELEASES: Record<string, string> = {
  '1.29': '1.29.4',
  '1.30': '1.30.3',
  '1.31': '1.31.4',
  '1.32': '1.32.3',
  '1.33': '1.33.4',
  '1.34': '1.34.3',
};
export const KUBE_VERSIONS = Object.keys(PATCH_RELEASES);
export const DEFAULT_KUBE = '1.34';

const PROGRAMS = ['kubeadm', 'kubectl', 'kubelet', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export interface Release {
  /** As in `v1.34.3`. */
  version: string;
  minor: number;
  folder: string;
}

/** `kube` is a minor version such as `1.34`, or the path of a folder of binaries. */
export async function release(kube: string): Promise<Release> {
  if (kube.includes('/')) return releaseInFolder(resolve(kube));
  const version = PATCH_RELEASES[kube];
  if (!version) throw new Error(`the lab has no Kubernetes "${kube}": choose from ${KUBE_VERSIONS.join(', ')}`);
  const folder = await cached(`kubernetes-${kube}`, [version], async (target, scratch) => {
    const prefix = join(scratch, 'packages');
    await runTool(`fetch Kubernetes ${version}`, 'micromamba', [
      ...['create', '--yes', '--quiet', '--no-deps', '--override-channels', '--channel', 'conda-forge'],
      ...['--prefix', prefix, ...['server', 'client', 'node'].map((part) => `kubernetes-${part}=${version}`)],
    ]);
    await runTool('keep the binaries', 'mv', [...PROGRAMS.map((name) => join(prefix, 'bin', name)), target]);
  });
  return describe(`v${version}`, folder);
}

async function releaseInFolder(folder: string): Promise<Release> {
  const missing = PROGRAMS.filter((name) => !existsSync(join(folder, name)));
  if (missing.length > 0) throw new Error(`${folder} lacks ${missing.join(', ')}`);
  const version = await runTool('read the version', join(folder, 'kubeadm'), ['version', '-o', 'short']);
  return describe(version.replace(/[-+].*/, ''), folder);
}

const describe = (version: string, folder: string): Release => ({
  version,
  minor: Number(version.split('.')[1]),
  folder,
});
