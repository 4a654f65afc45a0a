import { parse as parseToml } from 'smol-toml';
import { isTree, keysOf, merge, type Settings, select, settingsModel, type Tree } from './settings-model.ts';

export interface Outcome {
  code: 0 | 1 | 2;
  output: string;
  /** What to commit. */
  change?: Settings;
}

const USAGE =
  'Usage: apiclient get [PREFIX...] | set KEY=VALUE... | set --json JSON | apply [-] | exec NAME COMMAND...';

/** What one apiclient command does, given the current settings. */
export function apiclient([command, ...args]: string[], input: string, settings: Settings): Outcome {
  if (command === 'get') {
    const prefixes = args.length > 0 ? args : ['settings.'];
    return { code: 0, output: JSON.stringify(select({ settings }, prefixes), null, 2) };
  }
  if (command === 'apply' && args.every((arg) => arg === '-')) return apply(input);
  if (command !== 'set' || args.length === 0) return { code: 2, output: USAGE };
  if (args[0] === '--json' || args[0] === '-j')
    return args.length === 2 ? setJson(args[1] ?? '') : { code: 2, output: USAGE };
  return args.every((arg) => /^[^-].*=/s.test(arg)) ? setPairs(args) : { code: 2, output: USAGE };
}

function apply(input: string): Outcome {
  const document = attempt(() => parseToml(input)) ?? attempt(() => JSON.parse(input));
  const failure = 'Failed to apply settings';
  if (!isTree(document)) return { code: 1, output: `${failure}: Input from '-' is not valid TOML or JSON` };
  if (!isTree(document.settings))
    return { code: 1, output: `${failure}: Settings from '-' did not contain a 'settings' key at top level` };
  return validate(document.settings, `${failure}: Failed to deserialize settings from '-' into this variant's model`);
}

function setJson(json: string): Outcome {
  const document = attempt(() => JSON.parse(json));
  if (!isTree(document)) return { code: 2, output: `Couldn't parse given JSON input\n${USAGE}` };
  return validate(unwrap(document), `${refusal('/settings')}: Json deserialize error`);
}

function setPairs(pairs: string[]): Outcome {
  const failure = `${refusal('/settings/keypair')}: Unable to match your input to the data model.`;
  let change: Tree = {};
  for (const pair of pairs) {
    const [, key, value = ''] = pair.match(/^([^=]*)=(.*)$/s) ?? [];
    const literal = /^(true|false|\d+(\.\d+)?)$/.test(value) ? value : JSON.stringify(value);
    const tree = attempt(() => parseToml(`${key} = ${literal}`));
    if (!isTree(tree)) return { code: 1, output: failure };
    change = merge(change, unwrap(tree));
  }
  return validate(change, failure);
}

function validate(tree: Tree, failure: string): Outcome {
  const { data, error } = settingsModel.safeParse(tree);
  if (error) {
    const problems = error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
    return { code: 1, output: `${failure} (${problems.join('; ')})` };
  }
  if (keysOf(data).length === 0) return { code: 1, output: 'Status 422: Tried to commit with no pending changes' };
  return { code: 0, output: '', change: data };
}

const unwrap = (tree: Tree) => (isTree(tree.settings) ? tree.settings : tree);
const refusal = (uri: string) =>
  `Failed to change settings: Failed PATCH request to '${uri}': Status 400 when PATCHing ${uri}`;

function attempt(parse: () => unknown): unknown {
  try {
    return parse();
  } catch {
    return undefined;
  }
}
