import {
  Composer,
  CST,
  type Document,
  type ErrorCode,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  type ScalarTag,
  type Tags,
} from 'yaml';
import { checkSize, InputError, LimitError, maxInputBytes, pasteDamage, shown } from './text.ts';

const maxDepth = 64;
const maxAliases = 100;

export type KeyPath = readonly (string | number)[];

export type YamlLimits = { tokens: number; quotedMiB: number };

export type YamlOptions = {
  dialect: keyof typeof dialects;
  limits?: YamlLimits;
  /** Accept a repeated key, and take its last value. */
  lastKeyWins?: boolean;
};

export type ParsedYaml = {
  value: unknown;
  /** The syntax tree, with each node's offsets in the text. */
  document: Document;
  /** The document's position in the file, counting empty documents too. */
  index: number;
  /** The line of that key, or of its nearest parent that exists. */
  lineOf(path: KeyPath): number;
};

type ErrorSource = number | [start: number, end: number] | { offset: number };

const defaultLimits: YamlLimits = { tokens: 20_000, quotedMiB: 1 };

/** Kubernetes reads YAML 1.1, where these words are booleans too. */
const wordBoolean: ScalarTag = {
  tag: 'tag:yaml.org,2002:bool',
  default: true,
  test: /^(?:[yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/,
  resolve: (word) => /^(?:y|on)/i.test(word),
};

/** YAML 1.1 has no `0o17` form of number, so its writers leave such a string unquoted. */
function kubernetesTags(coreTags: Tags): Tags {
  const isOctal = (tag: Tags[number]) => typeof tag === 'object' && tag.format === 'OCT';
  return [...coreTags.filter((tag) => !isOctal(tag)), wordBoolean];
}

const dialects = {
  /** Scalars stay as typed, so a mode of `0640` is not turned into a number. */
  strings: { schema: 'failsafe', customTags: ['null' as const, 'binary' as const] },
  kubernetes: { schema: 'core', customTags: kubernetesTags },
  /** Numbers stay as typed, so an unquoted version 1.30 does not become 1.3. */
  manifest: { schema: 'failsafe', customTags: ['null' as const, 'bool' as const] },
};

/** The library's own messages quote the source, which may be a private key. */
const syntaxErrors: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a double-quoted string has an unknown backslash escape',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  BAD_SCALAR_START: 'a value starts with a character that needs quotes',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value that holds ": " needs quotes',
  MISSING_CHAR: 'a quote, colon, comma or dash is missing, or the indentation is wrong',
  MULTILINE_IMPLICIT_KEY: 'a key has no colon, or the indentation is wrong',
  TAB_AS_INDENT: 'a tab is used for indentation',
};

/** Gives every document that is not empty, or throws an InputError. The limits bound time and memory for any text. */
export function parseYaml(
  text: string,
  { dialect, limits = defaultLimits, lastKeyWins = false }: YamlOptions,
): ParsedYaml[] {
  checkSize(text.length);
  const lines = new LineCounter();
  const lineAt = (offset = 0) => lines.linePos(offset).line;
  const syntaxError = (offset: number, code: ErrorCode, cause: unknown): InputError => {
    const line = lineAt(offset);
    const reason = pasteDamage(text, line) ?? syntaxErrors[code] ?? 'check the indentation and quotes';
    return new InputError(`It is not valid YAML: ${reason}.`, { line, cause });
  };
  const documents = compose(boundedTokens(text, lines, limits), dialect, syntaxError);
  checkNodes(documents, lineAt, lastKeyWins);
  const parsed = documents.map((document, index) => {
    const lineOf = (path: KeyPath) => lineAt(offsetOf(document, path));
    return { value: toValue(document), document, index, lineOf };
  });
  return parsed.filter(({ value }) => value !== null && value !== '');
}

/** Throws at the first syntax error. The library would collect them all, and a million take a gigabyte. */
function compose(
  tokens: Iterable<CST.Token>,
  dialect: YamlOptions['dialect'],
  syntaxError: (offset: number, code: ErrorCode, cause: unknown) => InputError,
): Document[] {
  // The library's check for repeated keys is quadratic, so checkNodes does it instead.
  const composer = new Composer({ ...dialects[dialect], merge: true, uniqueKeys: false, logLevel: 'silent' });
  let first: InputError | undefined;
  const onError = (source: ErrorSource, code: ErrorCode, message: string, isWarning = false): void => {
    if (isWarning) return;
    // The composer catches what this throws and reports it again, so the first error is kept.
    first ??= syntaxError(startOf(source), code, message);
    throw first;
  };
  // No option sets the composer's error handler. The tests of syntax errors fail if this property is renamed.
  Object.assign(composer, { onError });
  const documents: Document[] = [];
  for (const token of tokens) {
    if (token.type === 'error') onError(token, 'UNEXPECTED_TOKEN', token.message);
    documents.push(...composer.next(token));
  }
  return [...documents, ...composer.end()];
}

function startOf(source: ErrorSource): number {
  if (typeof source === 'number') return source;
  return Array.isArray(source) ? source[0] : source.offset;
}

/** The keys of a document's top mapping as they are written, with any repeats. */
export function writtenKeys({ document }: ParsedYaml): string[] {
  const pairs = isMap(document.contents) ? document.contents.items : [];
  return pairs.flatMap(({ key }) => (isScalar(key) ? String(key.value) : []));
}

/** Applies the limits while lexing, because a syntax tree costs hundreds of bytes for each byte of dense YAML. */
function* boundedTokens(text: string, lines: LineCounter, limits: YamlLimits): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  const refuse = (message: string) => new LimitError(message, { line: lines.linePos(parser.offset).line });
  lines.addNewLine(0);
  let tokens = 0;
  let quoted = 0;
  let previous = '';
  for (const token of new Lexer().lex(text)) {
    // The library unescapes quoted text a character at a time, so its length is limited and escapes count as tokens.
    if (previous !== CST.SCALAR && /^["']/.test(token)) {
      quoted += token.length;
      if (quoted > limits.quotedMiB * 1024 * 1024)
        throw refuse(`It has more than ${limits.quotedMiB} MiB of quoted text; use \`|\` blocks.`);
      tokens += token.split('\\', limits.tokens + 1).length - 1;
    }
    if (++tokens > limits.tokens) throw refuse(`It has more than ${limits.tokens} YAML tokens.`);
    previous = token;
    yield* parser.next(token);
    if (parser.stack.length > maxDepth + 2) throw refuse(`Its YAML is nested more than ${maxDepth} deep.`);
  }
  yield* parser.end();
}

/** Refuses repeated keys, and aliases that dangle, loop or multiply. */
function checkNodes(documents: Document[], lineAt: (offset?: number) => number, lastKeyWins: boolean): void {
  const anchorSizes = new Map<string, number>();
  const nodeSize = 16;
  let aliases = 0;
  let copied = 0;
  const sizeOf = (node: unknown): number => {
    if (isPair(node)) return sizeOf(node.key) + sizeOf(node.value);
    if (!isNode(node)) return 0;
    const line = lineAt(node.range?.[0]);
    if (isAlias(node)) {
      const size = anchorSizes.get(node.source);
      if (size === undefined) throw new InputError('It is not valid YAML: an alias has no anchor before it.', { line });
      if (++aliases > maxAliases) throw new LimitError(`It has more than ${maxAliases} YAML aliases.`, { line });
      copied += size;
      if (copied > maxInputBytes) throw new LimitError('Its YAML aliases expand to more than 4 MiB.', { line });
      return size;
    }
    if (node.anchor) anchorSizes.set(node.anchor, Number.POSITIVE_INFINITY);
    const keys = new Set<string>();
    for (const { key } of isMap(node) ? node.items : []) {
      if (!isScalar(key)) throw new InputError('A key is not plain text; a value like {{ x }} needs quotes.', { line });
      const name = String(key.value);
      if (keys.has(name) && !lastKeyWins)
        throw new InputError(`The key "${shown(name)}" is given twice.`, { line: lineAt(key.range?.[0]) });
      keys.add(name);
    }
    const inside = isCollection(node) ? node.items.reduce<number>((sum, item) => sum + sizeOf(item), 0) : 0;
    const size = nodeSize + inside + (isScalar(node) ? (node.source?.length ?? 0) : 0);
    if (node.anchor) anchorSizes.set(node.anchor, size);
    return size;
  };
  for (const document of documents) {
    anchorSizes.clear();
    sizeOf(document.contents);
  }
}

function toValue(document: Document): unknown {
  try {
    return document.toJS({ maxAliasCount: -1 });
  } catch (cause) {
    throw new InputError('It is not valid YAML: a merge key (<<) does not refer to a mapping.', { cause });
  }
}

function offsetOf(document: Document, path: KeyPath): number | undefined {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0];
  for (const step of path) {
    const pair = isMap(node) ? node.items.findLast(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isSeq(node) && typeof step === 'number' ? node.items[step] : pair?.value;
    const start = pair?.key ?? node;
    if (!isNode(start)) break;
    offset = start.range?.[0];
  }
  return offset;
}
