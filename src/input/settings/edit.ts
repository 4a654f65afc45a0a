import { isMap, isNode, isScalar } from 'yaml';
import { DiagnosedError, diagnose } from '../../diagnoses/diagnosis.ts';
import { readText } from '../text.ts';
import { parseYaml } from '../yaml.ts';
import { resolveSettings } from './resolve.ts';

export type Assignment = { name: string; value: string };

/** The text of config.yaml with these values. Its comments and its other entries, valid or not, stay as they are. */
export function withSettings(file: Buffer | undefined, assignments: Assignment[]): string {
  const unreadable = resolveSettings({ configFile: file }).problems.find(({ id }) => id === 'settings-file-unreadable');
  if (unreadable) throw new DiagnosedError(unreadable);
  return assignments.reduce(withSetting, file ? readText(file) : '');
}

function withSetting(text: string, assignment: Assignment): string {
  const { name, value } = assignment;
  const wholeLines = text.replace(/(?<=[^\n])$/, '\n');
  const line = `${name}: ${value}\n`;
  // A line cannot be appended to JSON or to an indented mapping. A further YAML document can, and its values win.
  const edits = [replaced(text, assignment) ?? wholeLines + line, `${wholeLines}---\n${line}`];
  const wanted = { ...valuesIn(text), [name]: value };
  const edited = edits.find((edit) => {
    const values = valuesIn(edit);
    return Object.entries(wanted).every(([key, given]) => values[key] === given);
  });
  if (edited !== undefined) return edited;
  const seen = `It is too long for ${name} to be added.`;
  throw new DiagnosedError(diagnose('settings-file-unreadable', seen, { place: 'config.yaml' }));
}

/** Replaces the name's last value, which is the one that counts. Undefined if the name is not there. */
function replaced(text: string, { name, value }: Assignment): string | undefined {
  const documents = parseYaml(text, 'settings');
  const pairs = documents.flatMap(({ document }) => (isMap(document.contents) ? document.contents.items : []));
  const old = pairs.findLast(({ key }) => isScalar(key) && key.value === name)?.value;
  if (!isNode(old) || !old.range) return undefined;
  const [start, end] = old.range;
  const before = text.slice(0, start).replace(/:$/, ': ');
  return before + value + text.slice(end).replace(/^#/, ' #');
}

function valuesIn(text: string): Record<string, string> {
  const { overrides } = resolveSettings({ configFile: Buffer.from(text) });
  return Object.fromEntries(overrides.map(({ name, value }) => [name, value]));
}
