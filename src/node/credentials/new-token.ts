import { createHash, randomInt } from 'node:crypto';
import { persistentPaths } from '../../bottlerocket/paths.ts';
import { isBootstrapToken } from '../../input/user-data/token.ts';
import { rememberToken } from '../../redaction/secrets.ts';
import { unlessThrows } from '../../system/errors.ts';
import type { FileReader, FileWriter } from '../../system/files.ts';

/** A token given to `retry` replaces that of the present user-data, and of no later one. */
function userDataDigest(files: FileReader): string {
  const bytes = files.bytes(persistentPaths.userData) ?? '';
  return createHash('sha256').update(bytes).digest('hex');
}

export function randomToken(): string {
  const word = (length: number): string => Array.from({ length }, () => randomInt(36).toString(36)).join('');
  return `${word(6)}.${word(16)}`;
}

export function saveNewToken(files: FileReader, disk: FileWriter, token: string): void {
  disk.write(persistentPaths.token, JSON.stringify({ userData: userDataDigest(files), token }));
}

export function readNewToken(files: FileReader): string | undefined {
  const text = files.text(persistentPaths.token);
  if (!text) return undefined;
  const saved = unlessThrows((): Record<string, unknown> => JSON.parse(text));
  const token = String(saved?.token);
  if (!isBootstrapToken(token)) return undefined;
  rememberToken(token);
  return saved?.userData === userDataDigest(files) ? token : undefined;
}
