import { posix } from 'node:path';
import { decodeBase64, gunzip, InputError, LimitError, maxInputBytes, shown } from '../text.ts';
import {
  defaultAttributes,
  type EntryBody,
  entryAttributes,
  entryBody,
  entryKeys,
  entryLocation,
} from './file-entry.ts';
import type { Findings } from './findings.ts';
import type { Located } from './located.ts';
import { anything, listOf } from './schemas.ts';
import type { UserFile } from './user-data.ts';

const mostFiles = 500;

/** A `damaged` file's content was already reported as a problem, so later checks leave it alone. */
export type PlacedFile = UserFile & { place: string; damaged: boolean };

/** The files by `realPath`, in the order given. */
export type FileSet = Map<string, PlacedFile>;

/** In the container, /etc/kubernetes and /var/lib/kubeadm are one directory. */
export function realPath(path: string): string {
  return posix.normalize(path).replace(/^\/etc\/kubernetes(?=\/|$)/, '/var/lib/kubeadm');
}

export function readFiles(list: Located, findings: Findings): FileSet {
  const files: FileSet = new Map();
  list.parse(listOf(anything));
  const entries = list.items();
  if (entries.length > mostFiles) list.refuse('user-data-too-large', `It has more than ${mostFiles} files.`);
  let room = maxInputBytes;
  for (const entry of entries.slice(0, mostFiles)) {
    warnOfSlips(entry);
    const path = entry.parse(entryLocation)?.path;
    const { permissions: mode, owner } = entry.parse(entryAttributes) ?? defaultAttributes;
    const body = entry.parse(entryBody);
    const content = body && findings.attempt(entry.at('content').place, () => decodeContent(body, room));
    room -= content?.length ?? 0;
    if (!path) continue;
    const file = { path, mode, owner, content: content ?? Buffer.alloc(0), place: entry.place, damaged: !content };
    const earlier = files.get(realPath(path));
    files.set(realPath(path), body?.append ? appended(earlier, file, entry) : replaced(earlier, file, entry));
  }
  refuseFilesAsDirectories(files, findings);
  return files;
}

function warnOfSlips(entry: Located): void {
  for (const key of entry.unknownKeys(entryKeys)) {
    entry.at(key).warn('This key is ignored.', { cure: `A file takes ${entryKeys.join(', ')}.` });
  }
  // Tools that rewrite YAML turn an unquoted 0640 into 416, and 0644 into 420.
  const permissions = entry.at('permissions');
  const text = typeof permissions.value === 'string' ? permissions.value.trim() : undefined;
  if (text !== '416' && text !== '420') return;
  const meant = `0${Number(text).toString(8)}`;
  permissions.warn(`The mode is read as octal 0${text}, but looks like ${meant} in decimal.`, {
    cure: `Write '${meant}'.`,
  });
}

function decodeContent({ content, encoding }: EntryBody, room: number): Buffer {
  let bytes = encoding.endsWith('64') ? decodeBase64(content.toString('latin1')) : content;
  if (!bytes) throw new InputError('It is not base64, as its encoding says.');
  if (encoding.startsWith('gz') && bytes.length > 0) bytes = gunzip(bytes, room);
  if (bytes.length > room) throw new LimitError('The files together are larger than 4 MiB.');
  return bytes;
}

function appended(earlier: PlacedFile | undefined, file: PlacedFile, entry: Located): PlacedFile {
  if (earlier) return { ...file, content: Buffer.concat([earlier.content, file.content]) };
  entry.at('append').warn('No earlier entry writes this path, so the file is written whole.');
  return file;
}

function replaced(earlier: PlacedFile | undefined, file: PlacedFile, entry: Located): PlacedFile {
  const differs = earlier && !earlier.content.equals(file.content);
  if (differs) entry.warn(`It replaces the earlier entry for ${shown(earlier.path)}.`);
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
