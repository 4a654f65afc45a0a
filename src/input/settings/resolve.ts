import leven from 'leven';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { isMapping } from '../../system/mapping.ts';
import { nearest } from '../nearest.ts';
import { InputError, readText, shown } from '../text.ts';
import { type ParsedYaml, parseYaml, writtenKeys } from '../yaml.ts';
import { defaultSettings, envPrefix, labelPrefix, type SettingRow, type Settings, settingRows } from './table.ts';

export type SettingSources = {
  env: NodeJS.ProcessEnv;
  labels: Record<string, string>;
  configFile?: Buffer;
  /** By kebab-case name, without the dashes. */
  flags: Record<string, string>;
};

export type Override = { name: string; value: string; source: string };

export type ResolvedSettings = {
  settings: Settings;
  /** For each setting that was given, the value that won. */
  overrides: Override[];
  problems: Diagnosis[];
};

type Given = { spelling: 'name' | 'env' | 'label'; written: string; value: unknown; source: string; place: string };

const mostEntries = 100;
const configName = 'config.yaml';

/** Later sources win. What cannot be used is reported and passed over: a typo must not strand a machine. */
export function resolveSettings({ env, labels, configFile, flags }: SettingSources): ResolvedSettings {
  const problems: Diagnosis[] = [];
  const values: Record<string, unknown> = {};
  const overrides = new Map<string, Override>();
  const sources = [fromEnv(env), fromLabels(labels), fromFile(configFile, problems), fromFlags(flags)];
  for (const given of sources.flatMap((entries) => entries.slice(0, mostEntries))) {
    const row = settingRows.find((candidate) => candidate[given.spelling] === given.written);
    if (!row) {
      problems.push(unknownName(given));
      continue;
    }
    const text = ['string', 'number', 'boolean'].includes(typeof given.value) ? String(given.value).trim() : undefined;
    const value = text === undefined ? undefined : row.parse(text);
    if (text === undefined || value === undefined) {
      problems.push(badValue(row, given, text));
      continue;
    }
    values[row.key] = value;
    overrides.set(row.name, { name: row.name, value: text, source: given.source });
  }
  return { settings: { ...defaultSettings, ...values }, overrides: [...overrides.values()], problems };
}

function unknownName({ spelling, written, place }: Given): Diagnosis {
  const names = settingRows.map((row) => row[spelling]);
  const cure = `The nearest valid name is ${nearest(written, names)}.`;
  return diagnose('setting-unknown', `There is no setting "${shown(written)}".`, { place, cure });
}

function badValue(row: SettingRow, { value, place }: Given, text: string | undefined): Diagnosis {
  const what = text ? `"${shown(text)}"` : value && text === undefined ? 'a list or mapping' : 'empty';
  const cure = `Give ${row.values}; the default is ${row.defaultText}.`;
  return diagnose('setting-invalid', `${row.name} cannot be ${what}.`, { place, cure });
}

function fromEnv(env: NodeJS.ProcessEnv): Given[] {
  // An image can unset an inherited variable only by making it empty.
  return Object.entries(env)
    .filter(([name, value]) => name.toUpperCase().startsWith(envPrefix) && value)
    .map(([written, value]) => {
      return { spelling: 'env', written, value, source: 'environment', place: `environment ${shown(written)}` };
    });
}

function fromLabels(labels: Record<string, string>): Given[] {
  return Object.entries(labels)
    .filter(([label]) => isMeantForUs(label))
    .map(([written, value]) => {
      return { spelling: 'label', written, value, source: 'node label', place: `node label ${shown(written)}` };
    });
}

/** A label is ours if it has our prefix, or a mistyped prefix and the name of one of our settings. */
function isMeantForUs(label: string): boolean {
  if (label.toLowerCase().startsWith(labelPrefix)) return true;
  // A label in a file can have any length, so maxDistance bounds the comparison.
  const isNear = (name: string) => leven(label, labelPrefix + name, { maxDistance: 4 }) <= 3;
  return settingRows.some(({ name }) => label.endsWith(name) && isNear(name));
}

function fromFlags(flags: Record<string, string>): Given[] {
  return Object.entries(flags)
    .filter(([, value]) => value !== undefined)
    .map(([written, value]) => ({ spelling: 'name', written, value, source: 'flag', place: `--${shown(written)}` }));
}

function fromFile(bytes: Buffer | undefined, problems: Diagnosis[]): Given[] {
  try {
    const documents = parseYaml(bytes ? readText(bytes) : '', { dialect: 'strings', lastKeyWins: true });
    const entries = documents.flatMap(entriesOf);
    problems.push(...repeats(documents.flatMap(writtenKeys), entries));
    return entries;
  } catch (error) {
    const { message, line } = error instanceof InputError ? error : new InputError('It cannot be parsed.');
    const place = line ? `${configName} line ${line}` : configName;
    problems.push(diagnose('settings-file-unreadable', message, { place }));
    return [];
  }
}

function entriesOf({ value: mapping, lineOf }: ParsedYaml): Given[] {
  if (!isMapping(mapping)) throw new InputError('It is not a mapping of names to values.', { line: lineOf([]) });
  const entries = Object.entries(mapping).slice(0, mostEntries);
  return entries.map(([written, value]) => {
    return { spelling: 'name', written, value, source: configName, place: `${configName} line ${lineOf([written])}` };
  });
}

/** Appending to config.yaml is the documented way to change a setting, so a repeat is only worth a warning. */
function repeats(keys: string[], entries: Given[]): Diagnosis[] {
  return settingRows.flatMap(({ name }) => {
    const count = keys.filter((key) => key === name).length;
    if (count < 2) return [];
    const place = entries.findLast(({ written }) => written === name)?.place;
    return diagnose('setting-repeated', `${name} is given ${count} times. Only this last one counts.`, { place });
  });
}
