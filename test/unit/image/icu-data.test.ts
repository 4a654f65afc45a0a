import { expect, test } from 'vitest';
import { isShipped, readIcuPackage, writeIcuPackage } from '../../../scripts/image/icu-data.ts';

const header = Buffer.alloc(32);
header.writeUInt16LE(header.length);
header.write('CmnD', 12);

test('a package lists each item by the offsets of its name and its aligned data', () => {
  const items = [
    { name: 'p/a.res', data: Buffer.alloc(16, 1) },
    { name: 'p/bb.res', data: Buffer.alloc(32, 2) },
  ];
  const bytes = writeIcuPackage({ header, items });
  const contents = [0, 4, 8, 12, 16].map((offset) => bytes.readUInt32LE(header.length + offset));
  expect(contents).toEqual([2, 20, 48, 28, 64]);
  expect(readIcuPackage(bytes)).toEqual({ header, items });
});

test('data in another format is refused', () => {
  expect(() => readIcuPackage(Buffer.alloc(64))).toThrow('not in the common data format');
});

test.each(['en.res', 'coll/en_US.res', 'root.res', 'coll/res_index.res', 'pool.res', 'uts46.nrm', 'brkitr/char.brk'])(
  '%s is shipped',
  (name) => expect(isShipped(`icudt78l/${name}`)).toBe(true),
);

test.each(['de.res', 'zone/sr_Latn_BA.res', 'fil.res', 'brkitr/cjdict.dict', 'gb18030.cnv'])('%s is left out', (name) =>
  expect(isShipped(`icudt78l/${name}`)).toBe(false),
);
