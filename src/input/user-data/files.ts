import { posix } from 'node:path';
import { decodeBase64, gunzip, InputError, LimitError, maxInputBytes, shown } from '../text.ts';
import type { Field } from './field.ts';
import type { Findings } from './findings.ts';
import type { UserFile } from './user-data.ts';

const defaultMode = 0o640;
const mostFiles = 500;
const knownKeys = ['path', 'content', 'owner', 'permissions', 'encoding', 'append', 'defer'];

/** `damaged` stands for content that was already reported, so that nothing else is said about it. */
export type PlacedFile = UserFile & { place: string; damaged: boolean };

/** The files by `realPath`, in the order given. */
export type FileSet = Map<string, PlacedFile>;

/** In the container, /etc/kubernetes and /var/lib/kubeadm are one directory. */
export function realPath(path: string): string {
  return posix.normalize(path).replace(/^\/etc\/kubernetes(?=\/|$)/, '/var/lib/kubeadm');
}

export function readFiles(list: Field, findings: Findings): FileSet {
  const files: FileSet = new Map();
  const entries = list.items();
  if (entries.length > mostFiles) list.refuse('user-data-too-large', `It has more than ${mostFiles} files.`);
  let room = maxInputBytes;
  for (const entry of entries.slice(0, mostFiles)) {
    for (const field of entry.others(knownKeys)) {
      field.warn('This key is ignored.', `A file takes ${knownKeys.join(', ')}.`);
    }
    const path = readPath(entry.at('path'));
    const mode = readMode(entry.at('permissions'));
    const owner = readOwner(entry.at('owner'));
    const content = findings.attempt(entry.at('content').place, () => readContent(entry, room));
    room -= content?.length ?? 0;
    if (!path) continue;
    const file = { path, mode, owner, content: content ?? Buffer.alloc(0), place: entry.place, damaged: !content };
    files.set(realPath(path), overlay(files.get(realPath(path)), file, entry));
  }
  refuseFilesAsDirectories(files, findings);
  return files;
}

function readPath(field: Field): string | undefined {
  const path = field.requiredText();
  if (!path) return undefined;
  const refuse = (why: string) => field.refuse('file-path-invalid', `The path "${shown(path)}" ${why}.`);
  if (!path.startsWith('/')) return refuse('is relative');
  if (path.length > 4095 || path.split('/').some((name) => Buffer.byteLength(name) > 255)) return refuse('is too long');
  if (/\p{Cc}/u.test(path)) return refuse('holds a control character');
  return /\/\.{0,2}$/.test(path) ? refuse('names a directory') : posix.normalize(path);
}

function readMode(field: Field): number {
  const text = field.text()?.trim();
  if (!text) return defaultMode;
  const digits = /^(?:0o|0{0,3})([0-7]{1,4})$/.exec(text)?.[1];
  if (!digits) {
    field.invalid(`"${shown(text)}" is not an octal file mode.`, "Write a mode such as '0640'.");
    return defaultMode;
  }
  // What tools that rewrite YAML make of an unquoted 0640 and 0644.
  if (text === '416' || text === '420') {
    const meant = `0${Number(text).toString(8)}`;
    field.warn(`The mode is read as octal 0${text}, but looks like ${meant} in decimal.`, `Write '${meant}'.`);
  }
  return Number.parseInt(digits, 8);
}

function readOwner(field: Field): string {
  const owner = field.text()?.trim() || 'root:root';
  if (!/^[\w.$-]{1,64}(?::[\w.$-]{0,64})?$/.test(owner)) field.invalid('It is not "user" or "user:group".');
  return owner;
}

function readContent(entry: Field, room: number): Buffer | undefined {
  const field = entry.at('content');
  const encoding = entry.at('encoding').text()?.trim().toLowerCase() ?? 'text/plain';
  if (!/^(?:text\/plain|gz(?:ip)?|(?:gz(?:ip)?\+)?b(?:ase)?64)$/.test(encoding)) {
    const cure = 'Use base64, gzip or gzip+base64, or leave it out.';
    return entry.at('encoding').invalid(`The encoding "${shown(encoding)}" is unknown.`, cure);
  }
  let bytes: Buffer | undefined = Buffer.from(field.value instanceof Uint8Array ? field.value : (field.text() ?? ''));
  if (encoding.endsWith('64')) bytes = decodeBase64(bytes.toString('latin1'));
  if (!bytes) throw new InputError('It is not base64, as its encoding says.');
  if (encoding.startsWith('gz') && bytes.length > 0) bytes = gunzip(bytes, room);
  if (bytes.length > room) throw new LimitError('The files together are larger than 4 MiB.');
  return bytes;
}

/** What is left when a path is written again. */
function overlay(earlier: PlacedFile | undefined, file: PlacedFile, entry: Field): PlacedFile {
  if (/^(?:true|yes|on)$/i.test(entry.at('append').text() ?? '')) {
    if (earlier) return { ...file, content: Buffer.concat([earlier.content, file.content]) };
    entry.at('append').warn('No earlier entry writes this path, so the file is written whole.');
  } else if (earlier && !earlier.content.equals(file.content)) {
    entry.warn(`It replaces the earlier entry for ${shown(earlier.path)}.`);
  }
  return file;
}

function refuseFilesAsDirectories(files: FileSet, findings: Findings): void {
  const paths = [...files.keys()];
  for (const [real, { path, place }] of files) {
    const directory = `${real}/`;
    if (!paths.some((other) => other.startsWith(directory))) continue;
    findings.refuse('file-path-invalid', place, `${shown(path)} is a file here, but another entry's directory.`);
  }
}
