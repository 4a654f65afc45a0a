import { createHash } from 'node:crypto';
import { copyFile, mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { runTool } from '../../../scripts/image/tools.ts';
import { cached } from './cache.ts';
import { writeFiles } from './debian.ts';

const PROGRAMS = ['etcd', 'etcdctl', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl'];

/**
 * The one small layer of every pod image. Its programs are links into /lib, where containerd mounts the node's
 * /usr/lib, so nodes share one copy of the real binaries.
 */
export function podLayer(nodeRoot: string): Promise<string> {
  return cached('pod-layer', [nodeRoot, ...PROGRAMS], async (folder, root) => {
    for (const path of ['bin', 'usr/local/bin', 'tmp']) await mkdir(join(root, path), { recursive: true });
    await copyFile(join(nodeRoot, 'usr/bin/busybox'), join(root, 'bin/busybox'));
    for (const name of ['sh', 'sleep']) await symlink('busybox', join(root, 'bin', name));
    await symlink('lib/x86_64-linux-gnu', join(root, 'lib64'));
    for (const name of PROGRAMS) await symlink('/lib/lab/host/pod-bin/launch', join(root, 'usr/local/bin', name));
    const layer = join(folder, 'layer.tar');
    await runTool('pack the pod layer', 'tar', ['--create', '--file', layer, '--directory', root, '.']);
    const digest = createHash('sha256').update(await readFile(layer));
    await writeFile(join(folder, 'digest'), `sha256:${digest.digest('hex')}`);
  });
}

const ENTRYPOINTS: Record<string, string[]> = {
  pause: ['/bin/sleep', 'inf'],
  'kube-vip': ['/lib/lab/host/pod-bin/kube-vip'],
};

/** The last name of an image, as in `etcd`. */
export const programOf = (image: string) => basename(image).replace(/:.*/, '');

/** How a pod image starts. Its label gives each image an ID of its own. */
export function podImageConfig(name: string): object {
  const program = programOf(name);
  return {
    Entrypoint: ENTRYPOINTS[program] ?? [`/usr/local/bin/${program}`],
    Env: ['PATH=/usr/local/bin:/bin'],
    Labels: { name },
  };
}

/** Lays out an archive of these images for the node's `import-images`. */
export async function stageImages(layer: string, names: string[], folder: string): Promise<void> {
  const digest = await readFile(join(layer, 'digest'), 'utf8');
  const configs = names.map((name, index) => {
    const config = podImageConfig(name);
    const image = { architecture: 'amd64', os: 'linux', config, rootfs: { type: 'layers', diff_ids: [digest] } };
    return [`${index}.json`, JSON.stringify(image)];
  });
  const manifest = names.map((name, index) => ({ Config: `${index}.json`, RepoTags: [name], Layers: ['layer.tar'] }));
  await writeFiles(folder, { ...Object.fromEntries(configs), 'manifest.json': JSON.stringify(manifest) });
  await copyFile(join(layer, 'layer.tar'), join(folder, 'layer.tar'));
}
