import { readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { inTemporaryFolder, runTool } from './tools.ts';

/** Each item of an ICU package starts at a multiple of this. */
const ALIGNMENT = 16;
/** An entry of the table of contents holds two offsets: that of the item's name and that of its data. */
const ENTRY_BYTES = 8;
const COUNT_BYTES = 4;
const WINDOWS_1252 = 'ibm-5348_P100-1997.cnv';

export interface IcuPackage {
  header: Buffer;
  /** Sorted by name, as ICU's search needs. */
  items: { name: string; data: Buffer }[];
}

/** Reads ICU's "common data" format. conda-forge's ICU comes without icupkg, the tool for it. */
export function readIcuPackage(bytes: Buffer): IcuPackage {
  if (bytes.toString('latin1', 12, 16) !== 'CmnD') throw new Error("ICU's data is not in the common data format");
  const header = bytes.subarray(0, bytes.readUInt16LE(0));
  const body = bytes.subarray(header.length);
  const entries = Array.from({ length: body.readUInt32LE(0) }, (_, index) => {
    const position = COUNT_BYTES + index * ENTRY_BYTES;
    return { nameStart: body.readUInt32LE(position), dataStart: body.readUInt32LE(position + 4) };
  });
  const items = entries.map(({ nameStart, dataStart }, index) => ({
    name: body.toString('latin1', nameStart, body.indexOf(0, nameStart)),
    data: body.subarray(dataStart, entries[index + 1]?.dataStart),
  }));
  return { header, items };
}

export function writeIcuPackage({ header, items }: IcuPackage): Buffer {
  const names = items.map(({ name }) => Buffer.from(`${name}\0`, 'latin1'));
  const namesStart = COUNT_BYTES + items.length * ENTRY_BYTES;
  const contents = padded(Buffer.concat([Buffer.alloc(namesStart), ...names]));
  const blocks = items.map(({ data }) => padded(data));

  contents.writeUInt32LE(items.length);
  let nameStart = namesStart;
  let dataStart = contents.length;
  for (const [index, block] of blocks.entries()) {
    const position = COUNT_BYTES + index * ENTRY_BYTES;
    contents.writeUInt32LE(nameStart, position);
    contents.writeUInt32LE(dataStart, position + 4);
    nameStart = contents.indexOf(0, nameStart) + 1;
    dataStart += block.length;
  }
  return Buffer.concat([header, contents, ...blocks]);
}

function padded(bytes: Buffer): Buffer {
  return Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);
}

/**
 * Leaves out other languages, the dictionaries that split Asian text into words, and legacy character sets. Node's own
 * `small-icu` build leaves out these and more.
 */
export function isShipped(item: string): boolean {
  const file = basename(item);
  // `res_index.res` is an index, not a language.
  const language = /^(?!res_index)([a-z]{2,3})(_\w+)?\.res$/.exec(file)?.[1];
  if (language) return language === 'en';
  if (file.endsWith('.cnv')) return file === WINDOWS_1252;
  return !file.endsWith('.dict');
}

/** Replaces libicudata, which holds one array and no code, with one that holds only the shipped items. */
export function trimIcuData(library: string, prefix: string): Promise<void> {
  return inTemporaryFolder((scratch) => relink(library, prefix, scratch));
}

async function relink(library: string, prefix: string, scratch: string): Promise<void> {
  const binutils = (tool: string, ...args: string[]) =>
    runTool("trim ICU's data", join(prefix, `bin/x86_64-conda-linux-gnu-${tool}`), args);
  const data = join(scratch, 'icu.dat');
  await binutils('objcopy', '--output-target=binary', '--only-section=.rodata', library, data);
  const { header, items } = readIcuPackage(await readFile(data));
  await writeFile(data, writeIcuPackage({ header, items: items.filter(({ name }) => isShipped(name)) }));

  const soname = basename(library);
  const symbol = `icudt${soname.split('.').at(-1)}_dat`;
  const source = join(scratch, 'icu.s');
  const object = join(scratch, 'icu.o');
  const lines = ['.section .rodata', `.balign ${ALIGNMENT}`, `.globl ${symbol}`, `.type ${symbol}, @object`];
  await writeFile(source, [...lines, `${symbol}: .incbin "icu.dat"`, `.size ${symbol}, . - ${symbol}`, ''].join('\n'));
  await binutils('as', '--noexecstack', '-I', scratch, '-o', object, source);
  await binutils('ld.bfd', '-shared', '--strip-all', '-soname', soname, '-o', library, object);
}
