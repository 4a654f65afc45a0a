import { persistentPaths } from '../bottlerocket/paths.ts';
import { diagnose } from '../diagnoses/diagnosis.ts';
import { type ResolvedSettings, resolveSettings } from '../input/settings/resolve.ts';
import { maxInputBytes } from '../input/text.ts';
import { type ReadResult, readUserData } from '../input/user-data/read.ts';
import type { UserData } from '../input/user-data/user-data.ts';
import { rememberToken, rememberUrlPassword } from '../redaction/secrets.ts';
import { rememberSecretsInFile } from '../redaction/user-files.ts';
import { errorMessage } from '../system/errors.ts';
import type { FileReader } from '../system/files.ts';
import { memoize } from '../system/memoize.ts';
import { proxyUrl } from '../system/network/proxy.ts';
import type { Readers } from './machine.ts';
import { type Profile, profileOf } from './profile.ts';

const learnFrom = memoize(rememberSecretsInFile);

/** One byte past the limit is enough for the readers to refuse the file. */
export function readInput(files: FileReader, path: string): Buffer | undefined {
  const size = files.stat(path)?.size;
  return size === undefined ? undefined : files.range(path, 0, Math.min(size, maxInputBytes + 1));
}

/** This node's user-data, or undefined if it has none. The redactor learns its secrets on the way. */
export function readNodeUserData({ files, network, env }: Readers, read = readUserData): ReadResult | undefined {
  rememberUrlPassword(proxyUrl(env) ?? '');
  try {
    const bytes = readInput(files, persistentPaths.userData);
    const result = bytes?.length ? read(bytes, network.hostname()) : undefined;
    if (result?.ok) rememberSecretsOf(result.userData);
    return result;
  } catch (error) {
    return { ok: false, problems: [diagnose('user-data-unreadable', errorMessage(error))] };
  }
}

function rememberSecretsOf({ files, config }: UserData): void {
  for (const { content } of files) learnFrom(content.toString());
  if ('token' in config) rememberToken(config.token);
  if ('discovery' in config) rememberToken(config.discovery?.token);
}

export function readSettings(
  { files, env }: Pick<Readers, 'files' | 'env'>,
  flags: Record<string, string>,
  labels: Record<string, string> = {},
): ResolvedSettings {
  const sources = { env, labels, flags };
  try {
    return resolveSettings({ ...sources, configFile: readInput(files, persistentPaths.config) });
  } catch (error) {
    const resolved = resolveSettings(sources);
    const problem = diagnose('settings-file-unreadable', errorMessage(error), { place: 'config.yaml' });
    return { ...resolved, problems: [...resolved.problems, problem] };
  }
}

/** The profile by the user-data as it is now, or by the node's files if that cannot be used. */
export function currentProfile(readers: Readers): Profile {
  const input = readNodeUserData(readers);
  return profileOf(readers, input?.ok ? input.userData : undefined);
}
