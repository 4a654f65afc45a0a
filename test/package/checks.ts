import { cp, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { PROJECT_ROOT } from '../../scripts/image/bundle.ts';

const tally = { passed: 0, failed: 0 };

/** Runs one check. Text that it returns, such as a measurement, is printed after its name. */
export async function check(name: string, body: () => Promise<unknown>): Promise<void> {
  try {
    const note = await body();
    tally.passed += 1;
    console.log(`ok    ${name}${typeof note === 'string' ? `: ${note}` : ''}`);
  } catch (error) {
    tally.failed += 1;
    console.log(`FAIL  ${name}\n${(error as Error).message.replace(/^/gm, '      ')}`);
  }
}

export function reportTally(): void {
  console.log(`${tally.passed} passed, ${tally.failed} failed`);
  process.exitCode = tally.failed === 0 ? 0 : 1;
}

/** Copies the project as a clone would have it, uncommitted edits included. */
export async function copyProject(target: string): Promise<void> {
  const generated = ['.git', 'node_modules', 'dist', 'build', 'lab-logs'].map((name) => join(PROJECT_ROOT, name));
  await mkdir(target, { recursive: true });
  await cp(PROJECT_ROOT, target, { recursive: true, filter: (path) => !generated.includes(path) });
}

/** A repository that holds the project as it is now, uncommitted changes included. */
export async function commitProject(target: string): Promise<void> {
  const run = execa({ cwd: target });
  await copyProject(target);
  await run`git init --quiet`;
  await run`git add .`;
  await run`git -c user.name=check -c user.email=check@example.invalid -c commit.gpgsign=false commit --quiet -m check`;
}
