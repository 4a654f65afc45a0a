import { hostname } from 'node:os';
import { persistentPaths } from '../bottlerocket/paths.ts';
import type { Machine } from '../checks/machine.ts';
import { diagnose } from '../diagnoses/diagnosis.ts';
import { type ResolvedSettings, resolveSettings } from '../input/settings/resolve.ts';
import { maxInputBytes } from '../input/text.ts';
import { type ReadResult, readUserData } from '../input/user-data/read.ts';
import { errorMessage } from '../system/errors.ts';
import { readRange, stat } from '../system/files.ts';
import { proxyUrl } from '../system/proxy.ts';
import { rememberKeys, rememberUrlPassword } from '../system/redact.ts';

/** One byte past the limit is enough for the readers to refuse it. */
function readInput(path: string): Buffer | undefined {
  const size = stat(path)?.size;
  return size === undefined ? undefined : readRange(path, 0, Math.min(size, maxInputBytes + 1));
}

/** This node's user-data, or undefined if it has none. The redactor learns its secrets on the way. */
export function readNodeUserData(): ReadResult | undefined {
  rememberUrlPassword(proxyUrl() ?? '');
  try {
    const bytes = readInput(persistentPaths.userData);
    const result = bytes?.length ? readUserData(bytes, hostname()) : undefined;
    if (result?.ok) for (const { content } of result.userData.files) rememberKeys(content.toString());
    return result;
  } catch (error) {
    return { ok: false, problems: [diagnose('user-data-unreadable', errorMessage(error))] };
  }
}

export function readSettings(flags: Record<string, string>, labels: Record<string, string> = {}): ResolvedSettings {
  const sources = { env: process.env, labels, flags };
  try {
    return resolveSettings({ ...sources, configFile: readInput(persistentPaths.config) });
  } catch (error) {
    const resolved = resolveSettings(sources);
    const problem = diagnose('settings-file-unreadable', errorMessage(error), { place: 'config.yaml' });
    return { ...resolved, problems: [...resolved.problems, problem] };
  }
}

/** If the host does not answer, that is for a step or a check to report. */
export function nodeLabels(machine: Machine): Promise<Record<string, string>> {
  return machine.host.kubernetes(machine).then(
    (settings) => settings['node-labels'] ?? {},
    () => ({}),
  );
}
