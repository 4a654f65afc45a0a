import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type Pins, readVerifiedRecords } from './conda-packages.ts';
import { runTool } from './tools.ts';

/** A conda-forge package of which the runtime holds at least one library. */
export interface NativePackage {
  /** The name that advisories use, such as `glibc` for the package `sysroot_linux-64`. */
  name: string;
  version: string;
  license: string;
  purl: string;
  cpe: string;
  /** Of the package file that the libraries came from. */
  sha256: string;
  libraries: string[];
}

const RECORDS_FILE = 'packages.json';

/** Scanners match advisories by CPE, and cannot guess a product's vendor from a conda name. */
const UPSTREAM: Record<string, { name?: string; product: string }> = {
  nodejs: { name: 'node', product: 'nodejs:node.js' },
  'c-ares': { product: 'c-ares:c-ares' },
  icu: { product: 'unicode:international_components_for_unicode' },
  libbrotlicommon: { product: 'google:brotli' },
  libbrotlidec: { product: 'google:brotli' },
  libbrotlienc: { product: 'google:brotli' },
  libgcc: { product: 'gnu:gcc' },
  libnghttp2: { name: 'nghttp2', product: 'nghttp2:nghttp2' },
  libsqlite: { name: 'sqlite', product: 'sqlite:sqlite' },
  libstdcxx: { product: 'gnu:gcc' },
  libuv: { product: 'libuv:libuv' },
  libzlib: { name: 'zlib', product: 'zlib:zlib' },
  openssl: { product: 'openssl:openssl' },
  'sysroot_linux-64': { name: 'glibc', product: 'gnu:glibc' },
  zstd: { product: 'facebook:zstandard' },
};

/** Marks each library of the runtime with the package that it came from, and lists those packages in a file. */
export async function recordPackages(pins: Pins, prefix: string, runtime: string): Promise<void> {
  const packages = await nativePackages(pins, prefix, runtime);
  const objcopy = join(prefix, 'bin/x86_64-conda-linux-gnu-objcopy');
  const noteFile = join(prefix, 'package.note');
  for (const { name, version, license, purl, cpe, libraries } of packages) {
    await writeFile(noteFile, packageNote({ type: 'conda', name, version, license, purl, cpe }));
    for (const library of libraries) {
      const args = ['--add-section', `.note.package=${noteFile}`, join(runtime, 'lib', library)];
      await runTool(`record the package of ${library}`, objcopy, args);
    }
  }
  await writeFile(join(runtime, RECORDS_FILE), `${JSON.stringify(packages, undefined, 2)}\n`);
  await writeSqliteLicence(prefix, join(runtime, 'licenses/libsqlite'));
}

export async function recordedPackages(runtime: string): Promise<NativePackage[]> {
  return JSON.parse(await readFile(join(runtime, RECORDS_FILE), 'utf8'));
}

async function nativePackages(pins: Pins, prefix: string, runtime: string): Promise<NativePackage[]> {
  const shipped = (await readdir(join(runtime, 'lib'))).filter((file) => file.includes('.so')).sort();
  const records = await readVerifiedRecords(pins, prefix);
  const builds = Object.keys(pins).map((spec) => spec.split('=')[2]);

  const packages = records.flatMap(({ name, version, license, sha256, files }, index) => {
    const libraries = shipped.filter((library) => files.some((file) => basename(file) === library));
    if (libraries.length === 0) return [];
    const upstream = UPSTREAM[name];
    if (!upstream) throw new Error(`${name} has no CPE: add it to UPSTREAM in scripts/image/package-records.ts`);
    const purl = `pkg:conda/${name}@${version}?build=${builds[index]}&channel=conda-forge&subdir=linux-64`;
    const cpe = `cpe:2.3:a:${upstream.product}:${version}:*:*:*:*:*:*:*`;
    return [{ name: upstream.name ?? name, version, license, purl, cpe, sha256, libraries }];
  });

  const orphans = shipped.filter((library) => !packages.some(({ libraries }) => libraries.includes(library)));
  if (orphans.length > 0) throw new Error(`no shipped package has ${orphans.join(', ')}`);
  return packages;
}

/** An ELF note in the form of systemd's "Package Metadata for Executable Files", which scanners read. */
function packageNote(metadata: Record<string, string>): Buffer {
  const owner = Buffer.from('FDO\0');
  const packagingMetadata = 0xcafe1a7e;
  const text = Buffer.from(`${JSON.stringify(metadata)}\0`);
  const padding = Buffer.alloc((4 - (text.length % 4)) % 4);
  const header = Buffer.alloc(12);
  header.writeUInt32LE(owner.length, 0);
  header.writeUInt32LE(text.length, 4);
  header.writeUInt32LE(packagingMetadata, 8);
  return Buffer.concat([header, owner, text, padding]);
}

/** SQLite's package has no licence file. Its authors put their dedication at the top of each source file instead. */
async function writeSqliteLicence(prefix: string, folder: string): Promise<void> {
  const header = await readFile(join(prefix, 'include/sqlite3.h'), 'utf8');
  const [dedication] = /^\*\* The author disclaims copyright.*?(?=^\*{10})/ms.exec(header) ?? [];
  if (!dedication) throw new Error("sqlite3.h no longer begins with SQLite's dedication to the public domain");
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, 'LICENSE'), dedication.replace(/^\*\* ?/gm, ''));
}
