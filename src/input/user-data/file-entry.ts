import { posix } from 'node:path';
import { shown } from '../text.ts';
import { anything, optionalText, refuse, refuseType, requiredText, section } from './schemas.ts';

export const defaultAttributes = { permissions: 0o640, owner: 'root:root' };

const path = requiredText.transform((text, context) => {
  const fault = faultOfPath(text);
  if (fault) return refuse(context, `The path "${shown(text)}" ${fault}.`, { id: 'file-path-invalid' });
  return posix.normalize(text);
});

function faultOfPath(text: string): string | undefined {
  if (!text.startsWith('/')) return 'is relative';
  if (text.length > 4095 || text.split('/').some((name) => Buffer.byteLength(name) > 255)) return 'is too long';
  if (/\p{Cc}/u.test(text)) return 'holds a control character';
  return /\/\.{0,2}$/.test(text) ? 'names a directory' : undefined;
}

const permissions = optionalText.transform((written, context) => {
  const text = written?.trim();
  if (!text) return defaultAttributes.permissions;
  const digits = /^(?:0o|0{0,3})([0-7]{1,4})$/.exec(text)?.[1];
  if (digits) return Number.parseInt(digits, 8);
  return refuse(context, `"${shown(text)}" is not an octal file mode.`, { cure: "Write a mode such as '0640'." });
});

const owner = optionalText
  .transform((text) => text?.trim() || defaultAttributes.owner)
  .refine((text) => /^[\w.$-]{1,64}(?::[\w.$-]{0,64})?$/.test(text), 'It is not "user" or "user:group".');

const encoding = optionalText.transform((text, context) => {
  const name = text?.trim().toLowerCase() ?? 'text/plain';
  if (/^(?:text\/plain|gz(?:ip)?|(?:gz(?:ip)?\+)?b(?:ase)?64)$/.test(name)) return name;
  const cure = 'Use base64, gzip or gzip+base64, or leave it out.';
  return refuse(context, `The encoding "${shown(name)}" is unknown.`, { cure });
});

/** YAML gives `!!binary` content as bytes. Any other content must be text. */
const content = anything.transform((value, context) => {
  if (value instanceof Uint8Array) return Buffer.from(value);
  const text = value ?? '';
  return typeof text === 'string' ? Buffer.from(text) : refuseType(context, text, 'a string');
});

const append = optionalText.transform((text) => /^(?:true|yes|on)$/i.test(text ?? ''));

// An entry of write_files has three schemas, so that a bad mode does not hide the problems in the file's content.
export const entryLocation = section({ path });
export const entryAttributes = section({ permissions, owner });
export const entryBody = section({ content, encoding, append });
