import { parse, TomlError } from 'smol-toml';
import { isMapping } from '../../system/mapping.ts';
import { hasMoreThan, InputError, LimitError, pasteDamage, shown } from '../text.ts';
import type { Findings } from './findings.ts';
import { Located } from './located.ts';
import { hostSettings } from './rules/host-settings.ts';
import { base64 } from './rules/host-values.ts';
import { isDnsName, isHostname } from './rules/names.ts';

const maxDepth = 64;
const maxMarks = 20_000;
const longestNodeName = 63;

export type HostToml = {
  userData?: Buffer;
  nodeLabels: Record<string, string>;
  /** The setting that names the Node. */
  nodeName?: Located;
};

/** TOML starts with a table header or an assignment, after any comments. Our YAML starts with neither. */
export function isToml(text: string): boolean {
  const first = /^[ \t]*([^#\s].{0,200})/m.exec(text)?.[1] ?? '';
  return /^(?:\[\[? *["']?\w|["']?\w[\w."' -]*\t*=\s*[^=\s])/.test(first);
}

/** Checks the settings that the host boots with, and finds our container's user-data in them. */
export function readHostToml(text: string, findings: Findings): HostToml {
  const value = findings.attempt('', () => parseToml(text));
  if (!value) return { nodeLabels: {} };
  const root = Located.inToml(value, findings);
  root.check(hostSettings(), 'host-setting-invalid');
  const settings = root.at('settings');
  const kubernetes = settings.at('kubernetes');
  const containers = settings.at('host-containers');
  const container = containers.at('kubeadm-bootstrap');
  if ([settings, containers, container].every(isTableOrAbsent)) checkContainerStarts(container);
  if ([settings, kubernetes].every(isTableOrAbsent)) checkKubeletStarts(kubernetes);
  const userData = container.at('user-data');
  const override = kubernetes.at('hostname-override');
  return {
    nodeName: override.isGiven ? override : settings.at('network', 'hostname'),
    userData: userData.isGiven ? userData.parse(base64) : undefined,
    nodeLabels: textValues(kubernetes.at('node-labels')),
  };
}

/** Anything else was reported by the schema, and what it lacks is not worth a second report. */
function isTableOrAbsent({ value }: Located): boolean {
  return value === undefined || isMapping(value);
}

function textValues(table: Located): Record<string, string> {
  const entries = table.keys().map((key) => [key, table.at(key).value]);
  return Object.fromEntries(entries.filter(([, value]) => typeof value === 'string'));
}

/** The kubelet also puts its Node's name in a label, whose value is shorter than a hostname may be. */
export function checkNodeName(field: Located): void {
  const name = field.value;
  // The schema reports what is not even a hostname.
  if (typeof name !== 'string' || !isHostname(name)) return;
  if (isDnsName(name) && name.length <= longestNodeName) return;
  const seen = `It cannot name a Node, which takes at most ${longestNodeName} characters and no "-" at the end of a part.`;
  field.foresee('node-name-invalid', seen);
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

function checkContainerStarts(container: Located): void {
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

function checkKubeletStarts(kubernetes: Located): void {
  const standalone = kubernetes.at('standalone-mode');
  if ((standalone.value ?? false) !== false || kubernetes.at('api-server').isGiven) return;
  const seen = 'The kubelet is out of standalone mode and has no api-server, so it cannot start.';
  standalone.refuse('host-would-not-bootstrap', seen, 'Set standalone-mode = true. Bootstrapping switches it off.');
}
