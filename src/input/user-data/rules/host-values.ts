import { isIP } from 'node:net';
import * as z from 'zod';
import { holdsCertificate } from '../key-pairs.ts';
import { anything, refuse } from '../schemas.ts';
import { textLike, textThat } from './building-blocks.ts';
import { isHostname, isIdentifier, isLabelKey, isLabelValue, taintEffects, wanted, whyReserved } from './names.ts';

const quantityPattern = /^[+-]?[\d.]+(?:e\d*|[EPTGMK]i?|[numk])?$/;

export const address = textThat((text) => isIP(text) !== 0, 'an IP address');
export const identifier = textThat(isIdentifier, wanted.identifier);
export const labelKey = textThat(isLabelKey, wanted.labelKey);
export const labelValue = textThat(isLabelValue, wanted.labelValue);
export const quantity = textLike(quantityPattern, 'a quantity such as 100m or 1Gi');

export const hostname = textThat(
  isHostname,
  'a hostname in lower case, with 1 to 63 letters, digits or "-" in each part, and no "-" at the start of one',
);

export const duration = textLike(
  /^(?=.)(?:(?:\d+\.)?\d+h)?(?:(?:\d+\.)?\d+m)?(?:(?:\d+\.)?\d+s)?(?:(?:\d+\.)?\d+ms)?$/,
  'a duration such as 1m30s',
);

export const threshold = textThat((text) => {
  const share = /^([\d.]+)%$/.exec(text)?.[1];
  return share ? Number(share) <= 100 : quantityPattern.test(text);
}, 'a percentage, or a quantity such as 200Mi');

export const sysctlKey = textLike(/^(?![./])(?!.*\.\.)[\w./-]{1,128}$/, 'a name such as vm.max_map_count');

/** Bottlerocket takes a percentage as a number or as text. */
export const percent = anything.refine(
  (value) => ['bigint', 'string'].includes(typeof value) && /^\d+$/.test(String(value)) && Number(value) <= 100,
  { error: 'It is not a whole number from 0 to 100.' },
);

/** The TOML parser gives integers as bigints, which tells 6 from 6.0. */
export function integer(least = -(2n ** 31n), most = 2n ** 31n - 1n): z.ZodType {
  return z.bigint().refine((value) => value >= least && value <= most, `It is not from ${least} to ${most}.`);
}

export const kubeletLabelKey = labelKey.superRefine((key, context) => {
  const seen = whyReserved(key);
  if (seen) refuse(context, seen, { id: 'node-label-reserved' });
});

export const taint = textThat(
  (text) => {
    const [value = '', effect = '', ...rest] = text.split(':', 3);
    return rest.length === 0 && isLabelValue(value) && taintEffects.includes(effect);
  },
  `"VALUE:EFFECT" or ":EFFECT", with the effect ${taintEffects.join(' or ')}`,
);

/** Bottlerocket takes only the standard alphabet, padded, on one line. */
export const base64 = z.string().transform((text, context) => {
  const bytes = Buffer.from(text, 'base64');
  if (bytes.toString('base64') === text) return bytes;
  const why = /\s/.test(text) ? 'Bottlerocket allows no line break or space in it' : 'it is damaged or cut short';
  return refuse(context, `It is not valid base64: ${why}.`, { cure: 'Encode it again with "base64 -w0".' });
});

export const certificate = base64.refine((pem) => holdsCertificate(pem.toString()), {
  error: 'It holds no certificate.',
  params: { cure: 'Give the PEM certificate in base64, as "base64 -w0 ca.crt" prints it.' },
});
