import { parse, TomlError } from 'smol-toml';
import { hasMoreThan, InputError, LimitError, pasteDamage, shown } from '../text.ts';
import { dotted, Field } from './field.ts';
import type { Findings } from './findings.ts';
import { checkSettingTypes, strictBase64 } from './host-setting-types.ts';

const maxDepth = 64;
const maxMarks = 20_000;

export type HostToml = { userData?: Buffer; nodeLabels: Record<string, string> };

/** By the first line that says anything: a table header or an assignment, neither of which starts our YAML. */
export function isToml(text: string): boolean {
  const first = /^[ \t]*([^#\s].{0,200})/m.exec(text)?.[1] ?? '';
  return /^(?:\[\[? *["']?\w|["']?\w[\w."' -]*\t*=\s*[^=\s])/.test(first);
}

/** Checks the settings that the host boots with, and finds our container's user-data in them. */
export function readHostToml(text: string, findings: Findings): HostToml {
  const value = findings.attempt('', () => parseToml(text));
  if (!value) return { nodeLabels: {} };
  const settings = new Field(value, { findings, wrongType: 'host-setting-invalid', placeOf: dotted }).at('settings');
  checkSettingTypes(settings);
  const kubernetes = settings.at('kubernetes');
  const container = settings.at('host-containers', 'kubeadm-bootstrap');
  checkContainerStarts(container);
  checkKubeletStarts(kubernetes);
  const labels = kubernetes.at('node-labels').entries();
  return {
    userData: strictBase64(container.at('user-data')),
    nodeLabels: Object.fromEntries(
      labels.flatMap(([name, { value }]) => (typeof value === 'string' ? [[name, value]] : [])),
    ),
  };
}

function parseToml(text: string): object {
  // Every key, table and item needs one of these, and so does every escape.
  if (hasMoreThan(maxMarks, /[=.,[{\\]/g, text)) {
    throw new LimitError(`It has more than ${maxMarks} TOML punctuation marks.`);
  }
  try {
    return parse(text, { maxDepth, integersAsBigInt: true });
  } catch (error) {
    if (!(error instanceof TomlError)) throw new InputError('It is not valid TOML.');
    // The rest of the message is an excerpt of the source.
    const reason = shown(error.message.split('\n', 1)[0]?.replace('Invalid TOML document: ', '') ?? '');
    if (reason.includes('nested')) throw new LimitError(`Its TOML is nested more than ${maxDepth} deep.`, error.line);
    throw new InputError(`It is not valid TOML: ${pasteDamage(text, error.line) ?? reason}.`, error.line);
  }
}

function checkContainerStarts(container: Field): void {
  if (!container.isGiven) {
    container.refuse('host-would-not-bootstrap', 'The kubeadm-bootstrap host container is missing.');
    return;
  }
  const needs = [
    ['enabled', 'the container would never start', 'Set enabled = true.'],
    ['superpowered', "the container could not reach the host's files", 'Set superpowered = true.'],
    ['source', 'there is no image to start', 'Set source to the bootstrap image.'],
    ['user-data', 'the container would have nothing to do', 'Set user-data to the YAML in base64.'],
  ] as const;
  for (const [key, effect, cure] of needs) {
    const field = container.at(key);
    if (field.isGiven && field.value !== false) continue;
    field.refuse('host-would-not-bootstrap', `${key} is ${field.isGiven ? 'false' : 'missing'}, so ${effect}.`, cure);
  }
}

function checkKubeletStarts(kubernetes: Field): void {
  const standalone = kubernetes.at('standalone-mode');
  if ((standalone.value ?? false) !== false || kubernetes.at('api-server').isGiven) return;
  const seen = 'The kubelet is out of standalone mode and has no api-server, so it cannot start.';
  standalone.refuse('host-would-not-bootstrap', seen, 'Set standalone-mode = true. Bootstrapping switches it off.');
}
