import { randomBytes } from 'node:crypto';
import { parse as parseToml } from 'smol-toml';
import type { z } from 'zod';
import { isTree, keysOf, merge, type Settings, select, settingsModel, type Tree } from './settings-model.ts';

export interface Outcome {
  /** With 2, host/bin/apiclient adds the usage to the output. */
  code: 0 | 1 | 2;
  output: string;
  /** What to commit. */
  change?: Settings;
}

/** How one way of writing reports its two kinds of failure. */
type Wording = { refused: string; empty: string };

const misuse = (output: string): Outcome => ({ code: 2, output });
const failure = (output: string): Outcome => ({ code: 1, output });

/** What one apiclient command does, given the current settings. */
export function apiclient([command, ...args]: string[], input: string, settings: Settings): Outcome {
  if (command === 'get') return get(args, settings);
  if (command === 'set') return set(args);
  if (command !== 'apply')
    return misuse(command ? `Unknown argument '${command}'` : "Missing required argument '--uri'");
  return args.every((arg) => arg === '-')
    ? apply(input)
    : misuse('apiclient apply takes no parameters, just a list of URIs.');
}

function get(args: string[], settings: Settings): Outcome {
  const option = args.find((arg) => arg.startsWith('-'));
  if (option) return misuse(`Unknown argument '${option}'`);
  const prefixes = args.length > 0 ? args : ['settings.'];
  return { code: 0, output: JSON.stringify(select({ settings }, prefixes), null, 2) };
}

function apply(input: string): Outcome {
  const document = attempt(() => parseToml(input)) ?? attempt(() => JSON.parse(input));
  const failed = 'Failed to apply settings';
  if (!isTree(document)) return failure(`${failed}: Input '-' is not valid TOML or JSON.`);
  if (!('settings' in document)) {
    return failure(`${failed}: Settings from '-' did not contain a 'settings' key at top level`);
  }
  const query = transactionQuery('apply');
  return validate(document.settings, {
    refused: `${failed}: Failed to PATCH settings from '-' to ${refusalOf(`/settings${query}`)}: Json deserialize error`,
    empty: `${failed}: Failed to commit combined settings to ${emptyCommit(query)}`,
  });
}

function set(args: string[]): Outcome {
  const flag = args.findIndex((arg) => arg === '--json' || arg === '-j');
  const pairs = flag < 0 ? args : args.toSpliced(flag, 2);
  const unknown = pairs.find((pair) => !pair.includes('='));
  if (unknown !== undefined) return misuse(`Unknown argument '${unknown}'`);
  if (args.length === 0) return misuse("Must specify key=value settings or --json settings with 'set'");
  if (flag < 0) return setPairs(pairs);
  if (pairs.length > 0) return misuse("Cannot specify key=value pairs and --json settings with 'set'");
  const document = attempt(() => JSON.parse(args[flag + 1] ?? ''));
  if (document === undefined) return misuse("Couldn't parse given JSON input: syntax error");
  if (!isTree(document)) return misuse('JSON input must be an object (map)');
  return validate(unwrap(document), wordingOfSet('/settings', 'Json deserialize error'));
}

function setPairs(pairs: string[]): Outcome {
  const wording = wordingOfSet('/settings/keypair', 'Unable to match your input to the data model.  Cause');
  let change: Tree = {};
  for (const pair of pairs) {
    const [, key = '', text = ''] = pair.match(/^([^=]*)=(.*)$/s) ?? [];
    // The type is guessed from the text alone, so no string setting can be given a number this way.
    const value: unknown = /^(true|false|-?\d+(\.\d+)?)$/.test(text) ? (attempt(() => JSON.parse(text)) ?? text) : text;
    const segments = (key.match(/"[^"]*"|[^.]+/g) ?? []).map((segment) => segment.replaceAll('"', ''));
    const tree = segments.reduceRight((inner, segment) => ({ [segment]: inner }), value);
    if (!isTree(tree)) return failure(`${wording.refused}: the key is empty`);
    change = merge(change, unwrap(tree));
  }
  return validate(change, wording);
}

function validate(tree: unknown, { refused, empty }: Wording): Outcome {
  const { data, error } = settingsModel.safeParse(tree);
  if (error) return failure(`${refused}: ${error.issues.map(describe).join('; ')}`);
  return keysOf(data).length > 0 ? { code: 0, output: '', change: data } : failure(empty);
}

function describe(issue: z.core.$ZodIssue): string {
  if (issue.code === 'unrecognized_keys') return `unknown field \`${issue.keys[0]}\``;
  return `${issue.path.join('.')}: ${issue.message}`;
}

function wordingOfSet(path: string, cause: string): Wording {
  const query = transactionQuery('set');
  return {
    refused: `Failed to change settings: Failed PATCH request to ${refusalOf(path + query)}: ${cause}`,
    empty: `Failed to change settings: Failed POST request to ${emptyCommit(query)}`,
  };
}

const unwrap = (tree: Tree) => (isTree(tree.settings) ? tree.settings : tree);
const transactionQuery = (command: string) => `?tx=apiclient-${command}-${randomBytes(8).toString('hex')}`;
const refusalOf = (uri: string) => `'${uri}': Status 400 when PATCHing ${uri}`;

function emptyCommit(query: string): string {
  const uri = `/tx/commit_and_apply${query}`;
  return `'${uri}': Status 422 when POSTing ${uri}: Tried to commit with no pending changes`;
}

function attempt(parse: () => unknown): unknown {
  try {
    return parse();
  } catch {
    return undefined;
  }
}
