import { parse, TomlError } from 'smol-toml';
import * as z from 'zod';
import { hasMoreThan, InputError, LimitError, pasteDamage, shown } from '../text.ts';
import { Field, type Report } from './field.ts';
import { refuse, section } from './schemas.ts';

const maxDepth = 64;
const maxMarks = 20_000;

/** Bottlerocket takes only the standard alphabet, padded, on one line. */
export const base64 = z.string().transform((text, context) => {
  const bytes = Buffer.from(text, 'base64');
  if (bytes.toString('base64') === text) return bytes;
  const why = /\s/.test(text) ? 'Bottlerocket allows no line break or space in it' : 'it is damaged or cut short';
  return refuse(context, `It is not valid base64: ${why}.`, { cure: 'Encode it again with "base64 -w0".' });
});

const tables = section({ settings: section({ 'host-containers': section({ 'kubeadm-bootstrap': section({}) }) }) });

/** TOML starts with a table header or an assignment, after any comments. Our YAML starts with neither. */
export function isToml(text: string): boolean {
  const first = /^[ \t]*([^#\s].{0,200})/m.exec(text)?.[1] ?? '';
  return /^(?:\[\[? *["']?\w|["']?\w[\w."' -]*\t*=\s*[^=\s])/.test(first);
}

/** Finds our container's user-data and the node's labels among the settings that the host boots with. */
export function readHostToml(text: string, report: Report): { embedded?: Buffer; nodeLabels: Record<string, string> } {
  const value = report.attempt('', () => parseToml(text));
  if (!value) return { nodeLabels: {} };
  const root = new Field(value, { report, generalId: 'host-setting-invalid' });
  report.documents.set('TOML', root);
  const container = root.at('settings', 'host-containers', 'kubeadm-bootstrap');
  if (root.parse(tables)) checkContainerStarts(container);
  const userData = container.at('user-data');
  const labels = root.at('settings', 'kubernetes', 'node-labels');
  const entries = labels.keys().map((key) => [key, labels.at(key).value]);
  return {
    embedded: userData.isGiven ? userData.parse(base64) : undefined,
    nodeLabels: Object.fromEntries(entries.filter(([, value]) => typeof value === 'string')),
  };
}

function parseToml(text: string): object {
  // Each key, table, item and escape needs one of these marks, so their count bounds the parser's work.
  if (hasMoreThan(maxMarks, /[=.,[{\\]/g, text)) {
    throw new LimitError(`It has more than ${maxMarks} TOML punctuation marks.`);
  }
  try {
    return parse(text, { maxDepth, integersAsBigInt: true });
  } catch (cause) {
    if (!(cause instanceof TomlError)) throw new InputError('It is not valid TOML.', { cause });
    const { line, message } = cause;
    // Only the first line of the message is used. The others quote the source.
    const reason = shown(message.split('\n', 1)[0]?.replace('Invalid TOML document: ', '') ?? '');
    if (reason.includes('nested'))
      throw new LimitError(`Its TOML is nested more than ${maxDepth} deep.`, { line, cause });
    throw new InputError(`It is not valid TOML: ${pasteDamage(text, line) ?? reason}.`, { line, cause });
  }
}

function checkContainerStarts(container: Field): undefined {
  const id = 'host-would-not-bootstrap';
  if (!container.isGiven) return container.refuse(id, 'The kubeadm-bootstrap host container is missing.');
  const needs = [
    ['enabled', 'the container would never start', 'Set enabled = true.'],
    ['superpowered', "the container could not reach the host's files", 'Set superpowered = true.'],
    ['source', 'there is no image to start', 'Set source to the bootstrap image.'],
    ['user-data', 'the container would have nothing to do', 'Set user-data to the YAML in base64.'],
  ] as const;
  for (const [key, effect, cure] of needs) {
    const field = container.at(key);
    if (field.isGiven && field.value !== false) continue;
    field.refuse(id, `${key} is ${field.isGiven ? 'false' : 'missing'}, so ${effect}.`, cure);
  }
}
