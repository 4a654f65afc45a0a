import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { runTool } from '../../../scripts/image/tools.ts';
import { etcdBinaries } from '../parts/debian.ts';

export interface EtcdRelease {
  /** As in `3.5.21`. */
  version: string;
  /** Holds etcd and etcdctl. */
  folder: string;
}

/** The etcd in this folder. Without a folder, Debian's. */
export async function etcdRelease(given?: string): Promise<EtcdRelease> {
  const folder = given ? resolve(given) : await etcdBinaries();
  const missing = ['etcd', 'etcdctl'].filter((name) => !existsSync(join(folder, name)));
  if (missing.length > 0) throw new Error(`the etcd folder ${folder} lacks ${missing.join(' and ')}`);

  const program = join(folder, 'etcd');
  const output = await runTool('read the version of etcd', program, ['--version']);
  const version = output.match(/^etcd Version: (\d+\.\d+\.\d+)/)?.[1];
  if (!version) throw new Error(`${program} --version names no version of etcd`);
  return { version, folder };
}
