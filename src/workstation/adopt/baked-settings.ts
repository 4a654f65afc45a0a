import { resolveSettings } from '../../input/settings/resolve.ts';
import { envPrefix, settingRows } from '../../input/settings/table.ts';
import { shown } from '../../input/text.ts';
import { UsageError } from '../bundles/failure.ts';

/** An image's variables for `name=value` words, in a fixed order. A node would ignore a bad one, so it is refused here. */
export function bakedEnvironment(assignments: string[]): string[] {
  const flags: Record<string, string> = Object.create(null);
  for (const assignment of assignments) {
    const [, name, value] = /^\s*([^=\s]+)\s*=\s*(.*?)\s*$/s.exec(assignment) ?? [];
    if (name === undefined || value === undefined) {
      throw new UsageError(`--set: "${shown(assignment)}" is not NAME=VALUE, as in etcd-join-timeout=10m.`);
    }
    if (name in flags && flags[name] !== value) throw new UsageError(`--set: ${shown(name)} is given two values.`);
    flags[name] = value;
  }
  const [problem] = resolveSettings({ flags }).problems;
  if (problem) throw new UsageError(`--set: ${problem.seen} ${problem.cure}`);
  return settingRows.filter(({ name }) => name in flags).map(({ name, env }) => `${env}=${flags[name]}`);
}

/** The `name=value` words that an image's environment stands for. */
export function bakedSettings(environment: string[]): string[] {
  return environment
    .filter((variable) => variable.startsWith(envPrefix))
    .map((variable) => variable.slice(envPrefix.length))
    .map((variable) => variable.replace(/^[^=]*/, (name) => name.toLowerCase().replaceAll('_', '-')));
}
