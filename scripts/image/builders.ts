import { join, resolve } from 'node:path';
import { runTool } from './tools.ts';

export const BUILDERS = ['docker', 'podman', 'buildah'] as const;
export type Builder = (typeof BUILDERS)[number];

export const BUILD_COMMANDS: Record<Builder, string[]> = {
  docker: ['build'],
  // Without a fixed timestamp, the time of the build would change the layer's digest.
  podman: ['build', '--layers=false', '--timestamp', '0'],
  // Nothing is run in the image, and chroot isolation needs no container runtime.
  buildah: ['bud', '--layers=false', '--timestamp', '0', '--isolation', 'chroot'],
};

/** The flags that point Podman or buildah at a private image store. */
export function storageFlags(storage: string | undefined): string[] {
  return storage ? ['--root', join(resolve(storage), 'root'), '--runroot', join(resolve(storage), 'run')] : [];
}

/** Being installed is not enough: a Docker client may have no engine. */
export async function firstWorkingBuilder(candidates: readonly Builder[], storage?: string): Promise<Builder> {
  const reasons: string[] = [];
  for (const builder of candidates) {
    try {
      await runTool(`use ${builder}`, builder, [...storageFlags(storage), 'info']);
      return builder;
    } catch (error) {
      reasons.push((error as Error).message);
    }
  }
  throw new Error(`no image builder works (${reasons.join('; ')})`);
}
