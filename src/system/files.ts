import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { errorCode } from './errors.ts';

/** Only absence is an answer; any other failure to look must not pass for it. */
function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

export function readBytes(path: string): Buffer | undefined {
  return unlessMissing(() => fs.readFileSync(path));
}

export function readFile(path: string): string | undefined {
  return readBytes(path)?.toString();
}

export function listFolder(path: string): string[] {
  return unlessMissing(() => fs.readdirSync(path).sort()) ?? [];
}

export function stat(path: string): fs.Stats | undefined {
  return unlessMissing(() => fs.statSync(path));
}

function withOpen<T>(path: string, flags: string, use: (descriptor: number) => T): T {
  const descriptor = fs.openSync(path, flags, 0o600);
  try {
    return use(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

export function readRange(path: string, start: number, length: number): Buffer {
  const buffer = Buffer.alloc(length);
  const size = unlessMissing(() => withOpen(path, 'r', (file) => fs.readSync(file, buffer, 0, length, start)));
  return buffer.subarray(0, size ?? 0);
}

/** The whole lines among a file's last bytes. */
export function readTail(path: string, bytes: number): string[] {
  const start = Math.max(0, (stat(path)?.size ?? 0) - bytes);
  const lines = readRange(path, start, bytes).toString().split('\n');
  return lines.slice(start > 0 ? 1 : 0).filter(Boolean);
}

/** Makes files, and their names, survive a power loss. */
export function flush(paths: string[]): void {
  for (const path of new Set([...paths, ...paths.map(dirname)])) withOpen(path, 'r', fs.fsyncSync);
}

export type Ownership = { uid: number; gid: number };

export function writeAtomically(path: string, content: string | Buffer, mode = 0o600, owner?: Ownership): void {
  const temporary = join(dirname(path), `.${basename(path)}.tmp`);
  fs.mkdirSync(dirname(path), { recursive: true });
  withOpen(temporary, 'w', (file) => {
    fs.writeFileSync(file, content);
    if (owner) fs.fchownSync(file, owner.uid, owner.gid);
    fs.fchmodSync(file, mode);
    fs.fsyncSync(file);
  });
  fs.renameSync(temporary, path);
  withOpen(dirname(path), 'r', fs.fsyncSync);
}

/** What we do instead of deleting. Returns the new path. */
export function moveAside(path: string, stem = `${path}.aside`): string {
  const target = `${stem}-${new Date().toISOString().replace(/[-:.]/g, '')}`;
  fs.renameSync(path, target);
  return target;
}

/** Whatever is at `path` is moved aside. */
export function makeLink(path: string, target: string): void {
  fs.mkdirSync(dirname(path), { recursive: true });
  if (unlessMissing(() => fs.lstatSync(path))) moveAside(path);
  fs.symlinkSync(target, path);
}
