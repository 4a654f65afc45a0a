import { mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';

const interruptions = ['SIGINT', 'SIGTERM'] as const;

/** Gives `use` a private folder. It comes to hold whole images, so it is removed after Ctrl-C too. */
export async function inScratchFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), 'bootstrapctl-adopt-'));
  const remove = (): void => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  const exit = (signal: (typeof interruptions)[number]): void => {
    // Registered last, this runs after the handler with which execa ends crane.
    process.once('exit', remove);
    process.exit(128 + constants.signals[signal]);
  };
  for (const signal of interruptions) process.on(signal, exit);
  try {
    return await use(folder);
  } finally {
    for (const signal of interruptions) process.off(signal, exit);
    remove();
  }
}
