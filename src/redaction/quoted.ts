import { isIP } from 'node:net';
import { stripVTControlCharacters } from 'node:util';
import { isHarmlessFlag, isHarmlessVariable } from './harmless.ts';
import { lineRedactor, redact, redacted } from './secrets.ts';

/** Longest first, so that a value goes before any of its parts. */
let withheldValues: string[] = [];

const shortestDistinctive = 6;

/** In quotes, which may be escaped to any depth, or else up to the next space. */
const value = String.raw`(?<quote>\\*["'])(?<quoted>.*?)(?<!\\)\k<quote>|(?<bare>(?:[^\s"'\\]|\\(?![\\"']))+)`;
/** A message may go on after a flag's name, as in "--port must be a number". */
const prose =
  'and|are|as|can|cannot|does|flag|for|has|if|in|instead|is|may|must|not|only|option|or|requires|should|to|was|when|will|with';
const flag = new RegExp(
  String.raw`(?<![\w-])(?<head>--(?<name>[a-zA-Z][\w.-]*)(?:=|\\*",\s?| (?!-|(?:${prose})\b)))(?!\\*"-)(?:${value})`,
  'g',
);
const variable = new RegExp(String.raw`(?<![\w-])(?<head>(?<name>[A-Z][A-Z\d_]{2,})=)(?:${value})`, 'g');
/** Logs are full of lower-case `key=value` pairs, so among those only the names of secrets can be picked out. */
const secretPair = new RegExp(
  String.raw`(?<head>(?<name>token|api[-_]?key|pass|password|passwd|pwd|secret|credentials?)(?:\\*["'])? ?[=:] ?)(?:${value})`,
  'gi',
);
const queryParameter = /(?<=\S)(?<head>[?&](?<name>[\w.-]+)=)(?<bare>[^\s"'\\&]+)/g;
const harmlessParameter =
  /^(?:timeout\w*|limit|watch|ns|exclude|verbose|\w+Selector|resourceVersion\w*|allowWatchBookmarks)$/;
/** As in `user:password@tcp(host)`. An image's `name:tag@sha256:…` is no login. */
const bareLogin = /(?<![\w.:/-])[\w.-]+:[^\s"'@/]+@(?!sha\d+:)/g;

const containerDump = /&Container\{Name:(?<name>[\w-]*),Image:(?<image>[^,\s]*),[\s\S]*\}(?= start failed in pod )/;
/** The opening of a struct, a list or a map that is not yet withheld, and does more than name a kind of object. */
const goDump =
  /(?:\b(?!GroupVersion|TypeMeta)[A-Z]\w*\{(?=[A-Z]\w*:)|\]string\{)(?!(?:Name:[\w-]*,Image:[^,\s]*,)?\[redacted\]\})/;

/**
 * For one line or entry that another program wrote. Beyond what `redact` removes, it withholds every flag, variable and
 * Go value that is not known to be harmless. Our own text is spared that, as its commands must work as printed.
 */
export function redactQuoted(text: string): string {
  let result = redact(withoutWithheld(withoutGoDumps(stripVTControlCharacters(text))));
  result = withhold(result, flag, isHarmlessFlag);
  result = withhold(result, variable, isHarmlessVariable);
  result = withhold(result, secretPair, (_name, given) => isHarmlessFlag('', given));
  result = withhold(result, queryParameter, (name) => harmlessParameter.test(name));
  return result.replace(bareLogin, `${redacted}@`);
}

export function redactQuotedLines(text: string): string {
  return text.split('\n').map(quotedLineRedactor()).join('\n');
}

/** For output that arrives line by line, in which a key spans many. */
export function quotedLineRedactor(): (line: string) => string {
  return lineRedactor(redactQuoted);
}

function withoutWithheld(text: string): string {
  return withheldValues.reduce((result, withheld) => result.replaceAll(patternOf(withheld), redacted), text);
}

/** A plain word, such as the argument `server`, is left alone inside a longer one. It may follow an escape or `-p`. */
function patternOf(withheld: string): string | RegExp {
  return /^[a-z]+$/.test(withheld) ? new RegExp(`(?<![a-z]{2})${withheld}(?![a-z])`, 'g') : withheld;
}

/** Go prints strings in a struct without quotes, so a secret's own braces can hide where the struct ends. */
export function withoutGoDumps(text: string): string {
  const known = text.replace(containerDump, `&Container{Name:$<name>,Image:$<image>,${redacted}}`);
  const opening = goDump.exec(known);
  if (!opening) return known;
  const start = opening.index + opening[0].length;
  const rest = known.slice(start);
  const isWhole = rest.split('}').length > rest.split('{').length;
  const after = isWhole ? rest.slice(rest.lastIndexOf('}') + 1) : '';
  return `${known.slice(0, start)}${redacted}}${after}`;
}

function withhold(text: string, pattern: RegExp, isHarmless: (name: string, value: string) => boolean): string {
  return text.replace(pattern, (whole, ...rest) => {
    const { head, name = '', quote = '', quoted, bare = '' }: Record<string, string | undefined> = rest.at(-1);
    const punctuation = /(?<!\[redacted)[,.:;)\]}]{0,3}$/.exec(bare)?.[0] ?? '';
    const given = quoted ?? bare.slice(0, bare.length - punctuation.length);
    return isHarmless(name, given) ? whole : `${head}${quote}${redacted}${quote}${punctuation}`;
  });
}

/**
 * Teaches `redactQuoted` a value that was withheld from a manifest or a setting, since a log may repeat it under no
 * name at all. Whatever also occurs in `shown` is no secret.
 */
export function rememberWithheld(withheld: string, shown = ''): void {
  // A script or a list holds its secret among ordinary words, which must stay readable elsewhere.
  const assigned = [...withheld.matchAll(/(?:=|\s--[\w-]+\s)["']?([^\s"';&]+)/g)].map(([, part = '']) => part);
  const unusualWords = withheld.split(/[\s"'=,;:@&]+/).filter((word) => !/^[A-Z]?[a-z./_-]*$|^\$?[A-Z_]+$/.test(word));
  rememberValues([withheld, ...withheld.split('\n'), ...assigned, ...unusualWords], shown);
}

/** Teaches `redactQuoted` these values as they are. */
export function rememberValues(values: string[], shown = ''): void {
  const secrets = values
    .map((part) => part.trim())
    .filter((part) => part.length >= shortestDistinctive && !isIP(part) && !(shown + redacted).includes(part));
  const all = new Set([...withheldValues, ...secrets.flatMap(spellingsOf)]);
  withheldValues = [...all].sort((a, b) => b.length - a.length);
}

function spellingsOf(secret: string): string[] {
  const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);
  const bytes = Buffer.from(secret);
  const inUrl = encodeURIComponent(bytes.toString());
  return [secret, escaped(secret), escaped(escaped(secret)), inUrl, bytes.toString('base64')];
}
