// What `bundles` and `adopt` share. Their standard output carries a manifest, so all else goes to standard error.

import { DiagnosedError, type Diagnosis } from '../diagnoses/diagnosis.ts';
import { printable } from '../redaction/exit.ts';
import { parsePrefix } from '../workstation/adopt/names.ts';
import { type Fleet, readFleet } from '../workstation/bundles/clusters.ts';
import { readSource } from '../workstation/bundles/file.ts';
import { type Entry, suitsBundlesOverride } from '../workstation/bundles/manifest.ts';
import type { ClusterRollout } from '../workstation/bundles/rollout.ts';
import { describeDiagnosis, exitCodes, printAside, printJson, wrap } from './output.ts';

export { printAside };

export class UsageError extends Error {}

/** Runs a command, and turns wrong usage and understood problems into its output and exit code. */
export async function explainingFailures(json: boolean | undefined, run: () => Promise<number>): Promise<number> {
  try {
    return await run();
  } catch (error) {
    if (error instanceof UsageError) {
      printAside(wrap('error: ', error.message));
      return exitCodes.usage;
    }
    if (!(error instanceof DiagnosedError)) throw error;
    if (json) printJson({ diagnoses: [error.diagnosis] });
    else printDiagnosis(error.diagnosis);
    return exitCodes.problem;
  }
}

export function registryOption(flag: string, text: string | undefined): string | undefined {
  if (text === undefined) return undefined;
  const prefix = parsePrefix(text);
  if (prefix) return prefix;
  // The text is not quoted, because it may hold a password.
  const example = 'registry.example.com/platform';
  throw new UsageError(`${flag} takes a registry and perhaps a lower-case path, as in ${example}: no tag, no login.`);
}

export function assertOneStandardInput(files: Record<string, string | undefined>): void {
  const piped = Object.keys(files).filter((name) => files[name] === '-');
  if (piped.length > 1) throw new UsageError(`Only one of ${piped.join(' and ')} can be standard input.`);
}

export async function readClusters(file: string | undefined): Promise<Fleet | undefined> {
  return file === undefined ? undefined : readFleet(await readSource(file, 'bundles-clusters-unreadable'));
}

export function formNotes(entries: Entry[]): string[] {
  if (entries.every(suitsBundlesOverride)) return [];
  return ['kubectl can read this file. --bundles-override cannot: it needs the Bundles first, and not in a List.'];
}

export function rolloutExitCode(clusters: ClusterRollout[] | undefined): number {
  const undecided = clusters?.some(({ nodeGroups }) => nodeGroups.some(({ verdict }) => verdict === 'unknown'));
  return undecided ? exitCodes.problem : exitCodes.fine;
}

/** Waits for the write, so that exiting cuts nothing off. A reader that leaves early, like `head`, is not an error. */
export async function printWhole(bytes: Buffer): Promise<void> {
  const error = await new Promise<NodeJS.ErrnoException | null | undefined>((resolve) => {
    process.stdout.write(bytes, (error) => {
      // The stream emits the same error next, which would end the process.
      if (error) process.stdout.once('error', () => {});
      resolve(error);
    });
  });
  if (error && error.code !== 'EPIPE') throw error;
}

export function note(text: string): void {
  printAside(wrap('Note: ', printable(text)));
}

export function printDiagnosis(diagnosis: Diagnosis): void {
  printAside(describeDiagnosis({ ...diagnosis, seen: printable(diagnosis.seen) }));
}
