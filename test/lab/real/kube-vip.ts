import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { LabOptions } from '../options.ts';

/** The path of the real kube-vip, if this lab is to run it. Behind haproxy it would fight for an address in use. */
export function realKubeVip({ endpoint }: LabOptions): string | undefined {
  const given = process.env.KUBE_VIP;
  if (!given || endpoint !== 'vip') return undefined;
  const isFile = statSync(given, { throwIfNoEntry: false })?.isFile();
  if (!isFile) throw new Error(`KUBE_VIP names ${given}, which is not a file`);
  return resolve(given);
}
