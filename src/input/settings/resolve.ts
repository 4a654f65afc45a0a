import leven from 'leven';
import { isMap } from 'yaml';
import { type Diagnosis, diagnose } from '../../diagnoses/diagnosis.ts';
import { isMapping } from '../../system/mapping.ts';
import { nearest } from '../nearest.ts';
import { InputError, readText, shown } from '../text.ts';
import { type ParsedYaml, parseYaml } from '../yaml.ts';
import { defaultSettings, envPrefix, labelPrefix, type SettingRow, type Settings, settingRows } from './table.ts';

type SettingSources = {
  env?: NodeJS.ProcessEnv;
  labels?: Record<string, string>;
  configFile?: Buffer;
  /** By kebab-case name, without the dashes. */
  flags?: Record<string, string>;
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

/** Later sources win. A bad setting is reported and ignored, because a typo must not strand a machine. */
export function resolveSettings({ env = {}, labels = {}, configFile, flags = {} }: SettingSources): ResolvedSettings {
  const problems: Diagnosis[] = [];
  const values: Record<string, unknown> = {};
  const overrides = new Map<string, Override>();
  const sources = [
    // An image can unset an inherited variable only by making it empty.
    givenIn(env, 'env', 'environment', (name) => name.toUpperCase().startsWith(envPrefix) && env[name] !== ''),
    givenIn(labels, 'label', 'node label', isMeantForUs),
    givenInFile(configFile, problems),
    givenIn(flags, 'name', 'flag', () => true),
  ];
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

function givenIn(all: object, spelling: Given['spelling'], source: string, isOurs: (name: string) => boolean): Given[] {
  const prefix = source === 'flag' ? '--' : `${source} `;
  return Object.entries(all)
    .filter(([name, value]) => value !== undefined && isOurs(name))
    .map(([written, value]) => ({ spelling, written, value, source, place: prefix + shown(written) }));
}

/** A label is ours if it has our prefix, or a mistyped prefix and the name of one of our settings. */
function isMeantForUs(label: string): boolean {
  if (label.toLowerCase().startsWith(labelPrefix)) return true;
  // A label in a file can have any length, so maxDistance bounds the comparison.
  const isNear = (name: string) => leven(label, labelPrefix + name, { maxDistance: 4 }) <= 3;
  return settingRows.some(({ name }) => label.endsWith(name) && isNear(name));
}

function givenInFile(bytes: Buffer | undefined, problems: Diagnosis[]): Given[] {
  try {
    const documents = parseYaml(bytes ? readText(bytes) : '', 'settings');
    const entries = documents.flatMap(entriesOf);
    problems.push(...repeats(documents, entries));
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
function repeats(documents: ParsedYaml[], entries: Given[]): Diagnosis[] {
  const pairs = documents.flatMap(({ document }) => (isMap(document.contents) ? document.contents.items : []));
  return settingRows.flatMap(({ name }) => {
    const count = pairs.filter(({ key }) => String(key) === name).length;
    if (count < 2) return [];
    const place = entries.findLast(({ written }) => written === name)?.place;
    return diagnose('setting-repeated', `${name} is given ${count} times. Only this last one counts.`, { place });
  });
}
