import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Calls `cleanUp` after the work, or as the process exits if that comes first. */
export async function withCleanUp<T>(cleanUp: () => void, work: () => Promise<T>): Promise<T> {
  process.on('exit', cleanUp);
  try {
    return await work();
  } finally {
    cleanUp();
    process.off('exit', cleanUp);
  }
}

/** Lends `use` a folder that only this user can enter. */
export function inPrivateFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), 'bootstrapctl-'));
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  return withCleanUp(remove, () => use(folder));
}
