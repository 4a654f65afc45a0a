import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readVerifiedRecords } from '../../../scripts/image/conda-packages.ts';
import { inTemporaryFolder } from '../../../scripts/image/tools.ts';

test('accepts a package only with its pinned checksum', () =>
  inTemporaryFolder(async (prefix) => {
    const record = { name: 'icu', version: '1', license: 'MIT', sha256: 'aa', extracted_package_dir: '', files: [] };
    await mkdir(join(prefix, 'conda-meta'));
    await writeFile(join(prefix, 'conda-meta/icu-1-h0.json'), JSON.stringify(record));
    expect(await readVerifiedRecords({ 'icu=1=h0': 'aa' }, prefix)).toEqual([record]);
    await expect(readVerifiedRecords({ 'icu=1=h0': 'bb' }, prefix)).rejects.toThrow('SHA-256 aa, but bb is pinned');
  }));
