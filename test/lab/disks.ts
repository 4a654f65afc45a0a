import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Undo } from './faults.ts';
import type { Lab } from './lab.ts';
import { LAB_FOLDER } from './machine/sandbox.ts';
import type { LabNode } from './node.ts';

/** A file system of its own under one of a node's folders. */
export interface SmallDisk {
  /** Takes tmpfs's options, such as `size=1g` or `ro`. */
  remount(options: string): Promise<void>;
  /** Uses up all of its room but that many bytes. */
  fill(leaving?: number): Promise<Undo>;
}

/** The node sees the disk from its next boot. */
export async function addDisk(lab: Lab, node: LabNode, folder: string, options: string): Promise<SmallDisk> {
  const { sandbox } = lab.site;
  const place = join(LAB_FOLDER, node.machine.spec.id, folder);
  await sandbox.run(['mount', '--mkdir', '--types=tmpfs', `--options=${options}`, 'tmpfs', place]);
  return {
    remount: async (changes) => void (await sandbox.run(['mount', `--options=remount,${changes}`, place])),
    async fill(leaving = 0) {
      const { stdout } = await sandbox.run(['df', '--output=avail', '--block-size=1', place]);
      const bytes = Number(stdout.split('\n')[1]) - leaving;
      await sandbox.run(['fallocate', `--length=${bytes}`, join(place, 'filler')]);
      return () => rm(node.path(join(folder, 'filler')));
    },
  };
}
