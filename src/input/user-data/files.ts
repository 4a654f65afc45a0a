import { posix } from 'node:path';
import { decodeBase64, gunzip, InputError, LimitError, maxInputBytes, shown } from '../text.ts';
import type { Field } from './field.ts';
import { defaultAttributes, entryAttributes, entryBody, entryLocation } from './file-entry.ts';
import { anything, listOf } from './schemas.ts';
import type { UserFile } from './user-data.ts';

const mostFiles = 500;
const entryKeys = ['path', 'content', 'owner', 'permissions', 'encoding', 'append', 'defer'];

/** A `damaged` file's content was already reported as a problem, so later checks leave it alone. */
export type FileEntry = UserFile & { entry: Field; damaged: boolean };

/** The files by `realPath`, in the order given. */
export type FileSet = Map<string, FileEntry>;

/** In the container, /etc/kubernetes and /var/lib/kubeadm are one directory. */
export function realPath(path: string): string {
  return posix.normalize(path).replace(/^\/etc\/kubernetes(?=\/|$)/, '/var/lib/kubeadm');
}

export function readFiles(list: Field): FileSet {
  const files: FileSet = new Map();
  list.parse(listOf(anything));
  const entries = list.items();
  if (entries.length > mostFiles) list.refuse('user-data-too-large', `It has more than ${mostFiles} files.`);
  let room = maxInputBytes;
  for (const entry of entries.slice(0, mostFiles)) {
    warnOfMistakes(entry);
    const path = entry.parse(entryLocation)?.path;
    const { permissions: mode, owner } = entry.parse(entryAttributes) ?? defaultAttributes;
    const body = entry.parse(entryBody);
    const content = body && list.report.attempt(entry.at('content').place, () => decodeContent(body, room));
    room -= content?.length ?? 0;
    if (!path) continue;
    const file = { path, mode, owner, content: content ?? Buffer.alloc(0), entry, damaged: !content };
    const earlier = files.get(realPath(path));
    if (body?.append) {
      if (earlier) file.content = Buffer.concat([earlier.content, file.content]);
      else entry.at('append').warn('No earlier entry writes this path, so the file is written whole.');
    } else if (earlier && !earlier.content.equals(file.content)) {
      entry.warn(`It replaces the earlier entry for ${shown(earlier.path)}.`);
    }
    files.set(realPath(path), file);
  }
  refuseFilesAsDirectories(files);
  return files;
}

function warnOfMistakes(entry: Field): void {
  for (const key of entry.unknownKeys(entryKeys)) {
    entry.at(key).warn('This key is ignored.', `A file takes ${entryKeys.join(', ')}.`);
  }
  // Tools that rewrite YAML turn an unquoted 0640 into 416, and 0644 into 420.
  const permissions = entry.at('permissions');
  const text = typeof permissions.value === 'string' ? permissions.value.trim() : undefined;
  if (text !== '416' && text !== '420') return;
  const meant = `0${Number(text).toString(8)}`;
  permissions.warn(`The mode is read as octal 0${text}, but looks like ${meant} in decimal.`, `Write '${meant}'.`);
}

function decodeContent({ content, encoding }: { content: Buffer; encoding: string }, room: number): Buffer {
  let bytes = encoding.endsWith('64') ? decodeBase64(content.toString('latin1')) : content;
  if (!bytes) throw new InputError('It is not base64, as its encoding says.');
  if (encoding.startsWith('gz') && bytes.length > 0) bytes = gunzip(bytes, room);
  if (bytes.length > room) throw new LimitError('The files together are larger than 4 MiB.');
  return bytes;
}

function refuseFilesAsDirectories(files: FileSet): void {
  const paths = [...files.keys()];
  for (const [real, { path, entry }] of files) {
    if (!paths.some((other) => other.startsWith(`${real}/`))) continue;
    entry.refuse('file-path-invalid', `${shown(path)} is a file here, but another entry's directory.`);
  }
}

/**
 * A control plane hands each manifest to Bottlerocket under its file's name. One bad name fails the write of them all,
 * and by then the node is an etcd voter.
 */
export function checkManifestNames(files: FileSet): void {
  for (const [path, { entry }] of files) {
    const name = /^\/var\/lib\/kubeadm\/manifests\/([^/]*)\.(?:yaml|manifest)$/.exec(path)?.[1];
    if (name === undefined || /^[A-Za-z0-9-]{1,76}$/.test(name)) continue;
    const seen = `The static pod "${shown(name)}" does not have a name of at most 76 letters, digits and "-".`;
    entry.refuse('static-pod-name-invalid', seen);
  }
}
