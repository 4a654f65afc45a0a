import { existsSync } from 'node:fs';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { runTool } from './tools.ts';

/** `name=version=build` to the SHA-256 of the package file. */
export type Pins = Record<string, string>;

const packageRecord = z.object({
  name: z.string(),
  version: z.string(),
  license: z.string(),
  sha256: z.string(),
  extracted_package_dir: z.string(),
  files: z.array(z.string()),
});
type PackageRecord = z.infer<typeof packageRecord>;

/** Installs exactly the pinned packages in `prefix`, with their compiled-in paths pointing at `finalPrefix`. */
export async function installPinned(pins: Pins, prefix: string, finalPrefix: string): Promise<void> {
  await runTool('fetch Node from conda-forge', 'micromamba', [
    ...['create', '--yes', '--quiet', '--no-deps', '--override-channels', '--channel', 'conda-forge'],
    ...['--prefix', prefix, '--relocate-prefix', finalPrefix, ...Object.keys(pins)],
  ]);
  await readVerifiedRecords(pins, prefix);
}

export function readVerifiedRecords(pins: Pins, prefix: string): Promise<PackageRecord[]> {
  return Promise.all(
    Object.entries(pins).map(async ([spec, sha256]) => {
      const path = join(prefix, 'conda-meta', `${spec.replaceAll('=', '-')}.json`);
      const record = packageRecord.parse(JSON.parse(await readFile(path, 'utf8')));
      if (record.sha256 !== sha256) throw new Error(`${spec} has SHA-256 ${record.sha256}, but ${sha256} is pinned`);
      return record;
    }),
  );
}

/** Writes a folder of licence texts per package, and an index. */
export async function copyLicences(pins: Pins, prefix: string, target: string): Promise<void> {
  const records = await readVerifiedRecords(pins, prefix);
  for (const record of records) {
    const folder = join(target, record.name);
    const declared = join(record.extracted_package_dir, 'info', 'licenses');
    if (existsSync(declared)) await cp(declared, folder, { recursive: true, dereference: true });
    // glibc and GCC install their texts as ordinary files instead.
    const installed = record.files.filter((file) => file.includes('share/licenses/'));
    for (const file of installed) await cp(join(prefix, file), join(folder, file.replace(/.*share\/licenses\//, '')));
  }
  const index = records.map(({ name, version, license }) => `${name} ${version}: ${license}\n`);
  await writeFile(join(target, 'INDEX'), index.join(''));
}
