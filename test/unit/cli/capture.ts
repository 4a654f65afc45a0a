import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, vi } from 'vitest';

export const folder = mkdtempSync(join(tmpdir(), 'cli-input-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** A new file with this content. */
export function file(content) {
  const path = join(mkdtempSync(join(folder, 'input-')), 'file');
  writeFileSync(path, content);
  return path;
}

/** Runs a command in this process, and returns its exit code and what it printed. */
export async function capture(command) {
  const spies = [];
  const [stdout, stderr] = [process.stdout, process.stderr].map((stream) => {
    const chunks = [];
    const spy = vi.spyOn(stream, 'write').mockImplementation((chunk, done) => {
      chunks.push(Buffer.from(chunk));
      done?.();
      return true;
    });
    spies.push(spy);
    return chunks;
  });
  const code = await command().finally(() => {
    for (const spy of spies) spy.mockRestore();
  });
  const bytes = Buffer.concat(stdout);
  return { code, bytes, stdout: bytes.toString(), stderr: Buffer.concat(stderr).toString() };
}
