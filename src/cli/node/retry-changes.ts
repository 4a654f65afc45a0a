import { persistentPaths } from '../../bottlerocket/paths.ts';
import { DiagnosedError, type Diagnosis } from '../../diagnoses/diagnosis.ts';
import { tokenExpired } from '../../diagnoses/new-token.ts';
import { type Assignment, withSettings } from '../../input/settings/edit.ts';
import { resolveSettings } from '../../input/settings/resolve.ts';
import { makeToken } from '../../node/credentials/signed.ts';
import { currentProfile, readInput } from '../../node/input.ts';
import { openMachine, realSystem } from '../../node/machine.ts';
import type { FileReader } from '../../system/files.ts';
import { silentLog } from '../../system/log.ts';

// What `retry` can change besides starting over. A plain `retry` loads none of this.

const tokenTimeout = 30_000;

/** Checks each `name=value` as `run` checks its flags. */
export function parseAssignments(given: string[]): { assignments: Assignment[]; problems: Diagnosis[] } {
  const results = given.map((text) => {
    const [name = '', ...value] = text.split('=');
    return resolveSettings({ env: {}, labels: {}, flags: { [name.trim()]: value.join('=') } });
  });
  return {
    assignments: results.flatMap(({ overrides }) => overrides).map(({ name, value }) => ({ name, value })),
    problems: results.flatMap(({ problems }) => problems),
  };
}

export function editedConfig(files: FileReader, assignments: Assignment[]): string {
  return withSettings(readInput(files, persistentPaths.config), assignments);
}

export async function newToken(): Promise<string> {
  const signal = AbortSignal.timeout(tokenTimeout);
  const { readers, writers } = openMachine(realSystem(), signal);
  const profile = currentProfile(readers);
  const token = await makeToken({ ...readers, profile, signal, log: silentLog }, writers);
  if (token) return token;
  if (!profile.join) throw new Error("This node's user-data joins with no token. Nothing was changed.");
  const seen = "This node does not hold the key of the cluster's CA, so it cannot make a token.";
  throw new DiagnosedError({ ...tokenExpired(profile.join.token), seen });
}
