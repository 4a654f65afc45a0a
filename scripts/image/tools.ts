import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { execa } from 'execa';

/** Runs a build tool and returns its output. A failure is one line: what was being done, and the tool's reason. */
export async function runTool(purpose: string, command: string, args: string[]): Promise<string> {
  const result = await execa(command, args, { reject: false, stdin: 'ignore' });
  if (!result.failed) return result.stdout;
  const tool = basename(command);
  if (result.code === 'ENOENT') throw new Error(`cannot ${purpose}: ${tool} is not installed`);
  const lastLines = (result.stderr || result.stdout || result.shortMessage || '').trim().split('\n').slice(-4);
  throw new Error(`cannot ${purpose}: ${tool} failed: ${lastLines.map((line) => line.trim()).join(' ')}`);
}

export async function inTemporaryFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'bootstrapctl-'));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
