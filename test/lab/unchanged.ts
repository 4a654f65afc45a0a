import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import type { Lab } from './lab.ts';
import { filesUnder } from './logs.ts';
import type { LabNode } from './node.ts';

function snapshot(node: LabNode): object {
  const digest = ([path, text]: [string, string]) => `${path} ${createHash('sha256').update(text).digest('hex')}`;
  const files = ['/var/lib/kubeadm', '/etc/kubernetes'].flatMap((folder) => filesUnder(node.path(folder)).map(digest));
  const writes = node.transactions.flatMap(({ keys }) => keys).filter((key) => !key.startsWith('host-containers.'));
  return { files, writes, kubeletStarts: node.kubeletStarts() };
}

/** Starts our image on a finished node and waits for `outcome`. No file or setting may change, and no kubelet restart. */
export async function assertStartChangesNothing(
  lab: Lab,
  node: LabNode,
  outcome: () => Promise<unknown> = () => node.finished(),
): Promise<void> {
  const before = snapshot(node);
  writeFileSync(node.persistent('config.yaml'), 'linger: 2s\n');
  await node.enable(await lab.imageSource());
  await outcome();
  assert.deepEqual(snapshot(node), before);
}
