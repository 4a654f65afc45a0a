import { createHash } from 'node:crypto';
import { persistentPaths } from '../bottlerocket/paths.ts';
import { isBootstrapToken } from '../input/user-data/token.ts';
import { unlessThrows } from '../system/errors.ts';
import { readBytes, readFile, writeAtomically } from '../system/files.ts';

/** A token given to `retry` replaces that of the present user-data, and of no later one. */
function userDataDigest(): string {
  const bytes = readBytes(persistentPaths.userData) ?? '';
  return createHash('sha256').update(bytes).digest('hex');
}

export function saveNewToken(token: string): void {
  writeAtomically(persistentPaths.token, JSON.stringify({ userData: userDataDigest(), token }));
}

export function readNewToken(): string | undefined {
  const text = readFile(persistentPaths.token);
  if (!text) return undefined;
  const saved = unlessThrows((): Record<string, unknown> => JSON.parse(text));
  const token = String(saved?.token);
  return saved?.userData === userDataDigest() && isBootstrapToken(token) ? token : undefined;
}
