import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { errorCode } from './errors.ts';

export type Ownership = { uid: number; gid: number };

/** Reads the container's files. A missing file gives undefined, and any other failure throws. */
export class FileReader {
  readonly #root: string;

  /** `root` is put before every path, so that a folder can stand for the whole file system. */
  constructor(root = '') {
    this.#root = root;
  }

  bytes(path: string): Buffer | undefined {
    return unlessMissing(() => fs.readFileSync(this.#root + path));
  }

  text(path: string): string | undefined {
    return this.bytes(path)?.toString();
  }

  list(path: string): string[] {
    return unlessMissing(() => fs.readdirSync(this.#root + path).sort()) ?? [];
  }

  stat(path: string): fs.Stats | undefined {
    return unlessMissing(() => fs.statSync(this.#root + path));
  }

  exists(path: string): boolean {
    return this.stat(path) !== undefined;
  }

  /** Undefined unless the path is a link. */
  linkTarget(path: string): string | undefined {
    const isLink = unlessMissing(() => fs.lstatSync(this.#root + path))?.isSymbolicLink();
    return isLink ? fs.readlinkSync(this.#root + path).replace(this.#root, '') : undefined;
  }

  range(path: string, start: number, length: number): Buffer {
    const buffer = Buffer.alloc(length);
    const read = (file: number): number => fs.readSync(file, buffer, 0, length, start);
    const size = unlessMissing(() => withOpen(this.#root + path, 'r', read));
    return buffer.subarray(0, size ?? 0);
  }

  /** The whole lines among a file's last bytes. */
  tail(path: string, bytes: number): string[] {
    const start = Math.max(0, (this.stat(path)?.size ?? 0) - bytes);
    const lines = this.range(path, start, bytes).toString().split('\n');
    return lines.slice(start > 0 ? 1 : 0).filter(Boolean);
  }

  /** The bytes that can still be written there. A disk that has run out of inodes has none. */
  room(path: string): number {
    const { bavail, bsize, files, ffree } = fs.statfsSync(this.#root + path);
    return files > 0 && ffree === 0 ? 0 : bavail * bsize;
  }

  /** Throws the system's error unless this process may write there. */
  assertWritable(path: string): void {
    fs.accessSync(this.#root + path, fs.constants.W_OK);
  }
}

/** Changes the container's files. Only actions are given one. */
export class FileWriter {
  readonly #root: string;

  constructor(root = '') {
    this.#root = root;
  }

  /** After a power loss the file has its old content or its new, never a part. */
  write(path: string, content: string | Buffer, mode = 0o600, owner?: Ownership): void {
    const folder = dirname(this.#root + path);
    const temporary = join(folder, `.${basename(path)}.tmp`);
    fs.mkdirSync(folder, { recursive: true });
    withOpen(temporary, 'w', (file) => {
      fs.writeFileSync(file, content);
      if (owner) fs.fchownSync(file, owner.uid, owner.gid);
      fs.fchmodSync(file, mode);
      fs.fsyncSync(file);
    });
    fs.renameSync(temporary, this.#root + path);
    withOpen(folder, 'r', fs.fsyncSync);
  }

  /** Makes files, and their names, survive a power loss. */
  flush(paths: string[]): void {
    for (const path of new Set([...paths, ...paths.map(dirname)])) withOpen(this.#root + path, 'r', fs.fsyncSync);
  }

  /** Renames a file that is in the way, instead of deleting it. Returns the new path. */
  moveAside(path: string, stem = `${path}.aside`): string {
    const target = `${stem}-${new Date().toISOString().replace(/[-:.]/g, '')}`;
    fs.renameSync(this.#root + path, this.#root + target);
    return target;
  }

  makeFolder(path: string): void {
    fs.mkdirSync(this.#root + path, { recursive: true });
  }

  /** Whatever is at `path` is moved aside. */
  makeLink(path: string, target: string): void {
    this.makeFolder(dirname(path));
    if (unlessMissing(() => fs.lstatSync(this.#root + path))) this.moveAside(path);
    fs.symlinkSync(this.#root + target, this.#root + path);
  }

  /** Only for scratch files and spent tokens. Anything else is moved aside. */
  discard(path: string): void {
    fs.rmSync(this.#root + path, { recursive: true, force: true });
  }
}

function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

function withOpen<T>(path: string, flags: string, use: (descriptor: number) => T): T {
  const descriptor = fs.openSync(path, flags, 0o600);
  try {
    return use(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}
