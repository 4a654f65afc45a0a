import { join } from 'node:path';
import { expect, test } from 'vitest';
import { identifyData } from '../../../../src/etcd/client/data-directory.ts';
import { FileReader, FileWriter } from '../../../../src/system/files.ts';
import { scratch } from '../../system/scratch.ts';

// The first two frames of a log of etcd 3.5.16, and the IDs that it printed on writing them.
const checksumFrame = '04000000000000840804100000000000';
const metadataFrame = '2000000000000000080110bb81c7fc051a1608cdd2918bd2b881cf8e0110b298eaf1948386fccd01';
const identity = { memberId: '8e9e05c52164694d', clusterId: 'cdf818194e3a8c32' };

function identify(hex, path = 'member/wal/0000000000000000-0000000000000000.wal', folder = scratch()) {
  new FileWriter().write(join(folder, path), Buffer.from(hex, 'hex'));
  return identifyData(new FileReader(), folder);
}

test('reads whose data it is', () => {
  expect(identify(checksumFrame + metadataFrame)).toEqual(identity);
});

test('reads a later segment, whose checksum record is longer', () => {
  const longer = '0800000000000000080410bb81c7fc05';
  expect(identify(longer + metadataFrame, 'member/wal/0000000000000007-00000000000a0000.wal')).toEqual(identity);
});

test('a log that etcd has not finished making is no data', () => {
  expect(identifyData(new FileReader(), scratch())).toBe('none');
  expect(identify('00', 'member/wal.tmp/0000000000000000-0000000000000000.wal')).toBe('none');
});

test('a damaged log is never taken for no data, or for that of another member', () => {
  const [whole, folder] = [checksumFrame + metadataFrame, scratch()];
  const cuts = Array.from({ length: whole.length / 2 }, (_, bytes) => whole.slice(0, 2 * bytes));
  for (const hex of [...cuts, '00'.repeat(512), 'ff'.repeat(512)]) {
    expect(identify(hex, undefined, folder)).toBe('unreadable');
  }
});
