import { rememberValues } from './quoted.ts';
import { rememberKeys, rememberUrlPassword } from './secrets.ts';

const secretName = /[\w.-]{0,40}(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|auth|credentials?)(?:[-_]?id)?/;
/** As YAML, JSON, TOML, INI and env files assign a value. */
const assignment = new RegExp(
  String.raw`(?<![\w.-])${secretName.source}["']?[ \t]*[=:][ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"',]+))`,
  'gi',
);
/** A taint, a label or a file is often given as a `key`, and logs must still be able to name it. */
const pathOrLabel = /^(?:[a-z.-]*\/[\w./-]*|[a-z]+(?:-[a-z]+)*)$/;
const pemBlock = /-----BEGIN [A-Z ]+-----[^-]*-----END [A-Z ]+-----/g;

/** Teaches the redactor what looks like a secret in a file of the user-data. */
export function rememberSecretsInFile(content: string): void {
  rememberKeys(content);
  const text = content.replace(pemBlock, '').trim();
  for (const [url] of text.matchAll(/(?<=:\/\/)[^\s"'/@]+:[^\s"'/@]+@/g)) rememberUrlPassword(url);
  const assigned = [...text.matchAll(assignment)].flatMap(([whole, ...spellings]) => {
    const value = spellings.find(Boolean) ?? '';
    return /^(?:topology)?key\W/i.test(whole) && pathOrLabel.test(value) ? [] : value;
  });
  // A file of one word is a token or a password, and each line of the API server's token file begins with one.
  const wholeFile = text.match(/^\S+$/) ?? [];
  const firstColumn = text.match(/^[^\s,"{[]+(?=,[^\s,]+,)/gm) ?? [];
  const values = [...assigned, ...wholeFile, ...firstColumn];
  rememberValues(values.filter((value) => !/^\/(?:etc|var|opt|run|usr)\//.test(value)));
}
