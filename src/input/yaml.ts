import * as YAML from 'yaml';
import { InputError, LimitError, maxInputBytes, pasteDamage, shown } from './text.ts';

const maxDepth = 64;
const maxAliases = 100;

export type KeyPath = readonly (string | number)[];

export type ParsedYaml = {
  value: unknown;
  /** The syntax tree, with each node's offsets in the text. */
  document: YAML.Document;
  /** The document's position in the file, counting empty documents too. */
  index: number;
  /** The line of that key, or of its nearest parent that exists. */
  lineOf(path: KeyPath): number;
};

type Limits = { tokens: number; quotedMiB: number };
type LineAt = (offset?: number) => number;

/** Kubernetes reads YAML 1.1, where these words are booleans too. */
const wordBoolean: YAML.ScalarTag = {
  tag: 'tag:yaml.org,2002:bool',
  default: true,
  test: /^(?:[yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/,
  resolve: (word) => /^(?:y|on)/i.test(word),
};

/** YAML 1.1 has no `0o17` form of number, so its writers leave such a string unquoted. */
function kubernetesTags(coreTags: YAML.Tags): YAML.Tags {
  const isOctal = (tag: YAML.Tags[number]) => typeof tag === 'object' && tag.format === 'OCT';
  return [...coreTags.filter((tag) => !isOctal(tag)), wordBoolean];
}

const usualLimits: Limits = { tokens: 20_000, quotedMiB: 1 };

/** A released Bundles has some 36,000 tokens, and kubectl may list many. In JSON, all of their text is quoted. */
const manifestLimits: Limits = { tokens: 1_000_000, quotedMiB: 4 };

/** In the failsafe schema, scalars stay as typed: a mode of 0640 is no number, and a version 1.30 is not 1.3. */
const dialects = {
  'cloud-config': { schema: 'failsafe', customTags: ['null', 'binary'] },
  settings: { schema: 'failsafe', customTags: ['null', 'binary'] },
  manifest: { schema: 'failsafe', customTags: ['null', 'bool'] },
  kubernetes: { schema: 'core', customTags: kubernetesTags },
} satisfies Record<string, YAML.SchemaOptions>;

export type Dialect = keyof typeof dialects;

/** The library's own messages quote the source, which may be a private key. */
const syntaxErrors: Partial<Record<YAML.ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a double-quoted string has an unknown backslash escape',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BAD_SCALAR_START: 'a value starts with a character that needs quotes',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value that holds ": " needs quotes',
  MISSING_CHAR: 'a quote, colon, comma or dash is missing, or the indentation is wrong',
  MULTILINE_IMPLICIT_KEY: 'a key has no colon, or the indentation is wrong',
  TAB_AS_INDENT: 'a tab is used for indentation',
};

/** Gives every document that is not empty, or throws an InputError. The limits bound time and memory for any text. */
export function parseYaml(text: string, dialect: Dialect): ParsedYaml[] {
  const lines = new YAML.LineCounter();
  const lineAt: LineAt = (offset = 0) => lines.linePos(offset).line;
  const documents = compose(boundedTokens(text, lines, dialect === 'manifest' ? manifestLimits : usualLimits), dialect);
  const cause = documents.find(({ errors }) => errors.length > 0)?.errors[0];
  if (cause) {
    const line = lineAt(cause.pos[0]);
    const reason = pasteDamage(text, line) ?? syntaxErrors[cause.code] ?? 'check the indentation and quotes';
    throw new InputError(`It is not valid YAML: ${reason}.`, { line, cause });
  }
  checkNodes(documents, lineAt, dialect === 'settings');
  const parsed = documents.map((document, index) => {
    const lineOf = (path: KeyPath) => lineAt(offsetOf(document, path));
    return { value: toValue(document), document, index, lineOf };
  });
  return parsed.filter(({ value }) => value !== null && value !== '');
}

function compose(tokens: Iterable<YAML.CST.Token>, dialect: Dialect): YAML.Document[] {
  // The library's check for repeated keys is quadratic, so checkNodes does it instead.
  const composer = new YAML.Composer({ ...dialects[dialect], merge: true, uniqueKeys: false, logLevel: 'silent' });
  // The library makes an Error of every syntax error, and a million stack traces would take a gigabyte.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return [...composer.compose(tokens, true)];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Applies the limits while lexing, because a syntax tree costs hundreds of bytes for each byte of dense YAML. */
function* boundedTokens(text: string, lines: YAML.LineCounter, limits: Limits): Generator<YAML.CST.Token> {
  const parser = new YAML.Parser(lines.addNewLine);
  const refuse = (message: string) => new LimitError(message, { line: lines.linePos(parser.offset).line });
  lines.addNewLine(0);
  let tokens = 0;
  let quoted = 0;
  let previous = '';
  for (const token of new YAML.Lexer().lex(text)) {
    // The library unescapes quoted text a character at a time, so its length is limited and escapes count as tokens.
    if (previous !== YAML.CST.SCALAR && /^["']/.test(token)) {
      quoted += token.length;
      if (quoted > limits.quotedMiB * 1024 * 1024)
        throw refuse(`It has more than ${limits.quotedMiB} MiB of quoted text; use \`|\` blocks.`);
      tokens += token.split('\\', limits.tokens + 1).length - 1;
    }
    if (++tokens > limits.tokens) throw refuse(`It has more than ${limits.tokens} YAML tokens.`);
    previous = token;
    for (const parsed of parser.next(token)) {
      yield parsed;
      if (parsed.type === 'error') return;
    }
    if (parser.stack.length > maxDepth + 2) throw refuse(`Its YAML is nested more than ${maxDepth} deep.`);
  }
  yield* parser.end();
}

/** Refuses repeated keys, and aliases that lack an anchor, refer to themselves or expand too far. */
function checkNodes(documents: YAML.Document[], lineAt: LineAt, lastKeyWins: boolean): void {
  const anchorSizes = new Map<string, number>();
  const nodeSize = 16;
  let aliases = 0;
  let copied = 0;
  const sizeOf = (node: unknown): number => {
    if (YAML.isPair(node)) return sizeOf(node.key) + sizeOf(node.value);
    if (!YAML.isNode(node)) return 0;
    const line = lineAt(node.range?.[0]);
    if (YAML.isAlias(node)) {
      const size = anchorSizes.get(node.source);
      if (size === undefined) throw new InputError('It is not valid YAML: an alias has no anchor before it.', { line });
      if (++aliases > maxAliases) throw new LimitError(`It has more than ${maxAliases} YAML aliases.`, { line });
      copied += size;
      if (copied > maxInputBytes) throw new LimitError('Its YAML aliases expand to more than 4 MiB.', { line });
      return size;
    }
    if (node.anchor) anchorSizes.set(node.anchor, Number.POSITIVE_INFINITY);
    const keys = new Set<string>();
    for (const { key } of YAML.isMap(node) ? node.items : []) {
      if (!YAML.isScalar(key))
        throw new InputError('A key is not plain text; a value like {{ x }} needs quotes.', { line });
      const name = String(key.value);
      if (keys.has(name) && !lastKeyWins)
        throw new InputError(`The key "${shown(name)}" is given twice.`, { line: lineAt(key.range?.[0]) });
      keys.add(name);
    }
    const inside = YAML.isCollection(node) ? node.items.reduce<number>((sum, item) => sum + sizeOf(item), 0) : 0;
    const size = nodeSize + inside + (YAML.isScalar(node) ? (node.source?.length ?? 0) : 0);
    if (node.anchor) anchorSizes.set(node.anchor, size);
    return size;
  };
  for (const document of documents) {
    anchorSizes.clear();
    sizeOf(document.contents);
  }
}

function toValue(document: YAML.Document): unknown {
  try {
    return document.toJS({ maxAliasCount: -1 });
  } catch (cause) {
    throw new InputError('It is not valid YAML: a merge key (<<) does not refer to a mapping.', { cause });
  }
}

function offsetOf(document: YAML.Document, path: KeyPath): number | undefined {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0];
  for (const step of path) {
    const pair = YAML.isMap(node)
      ? node.items.findLast(({ key }) => YAML.isScalar(key) && key.value === step)
      : undefined;
    node = YAML.isSeq(node) && typeof step === 'number' ? node.items[step] : pair?.value;
    const start = pair?.key ?? node;
    if (!YAML.isNode(start)) break;
    offset = start.range?.[0];
  }
  return offset;
}
