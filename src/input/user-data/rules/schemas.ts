import * as z from 'zod';
import { isMapping } from '../../../system/mapping.ts';
import { nearMiss } from '../../nearest.ts';
import { anyMapping, type Details } from '../schemas.ts';

export type Shape = Record<string, z.ZodType>;

const mostKeysCompared = 200;

/** Text that passes `accepts`. The message says what is wanted and does not quote the text. */
export function textThat(accepts: (text: string) => boolean, wanted: string): z.ZodString {
  return z.string().refine(accepts, { error: `It is not ${wanted}.`, params: { cure: `Make it ${wanted}.` } });
}

export function textLike(pattern: RegExp, wanted: string): z.ZodType<string> {
  return textThat((text) => pattern.test(text), wanted);
}

export function oneOf(...choices: string[]): z.ZodType<string> {
  return textThat((text) => choices.includes(text), choices.join(' or '));
}

/**
 * A mapping in which every key is optional. Other keys pass, because new releases add some, but a near miss of a
 * known key draws a warning with the diagnosis `misspelt`.
 */
export function knownKeys(shape: Shape, misspelt: Details['id']): z.ZodType {
  const known = Object.keys(shape);
  const warnOfNearMisses = (value: unknown, context: z.RefinementCtx): void => {
    const keys = isMapping(value) ? Object.keys(value).slice(0, mostKeysCompared) : [];
    for (const key of keys) {
      const meant = nearMiss(key, known);
      if (!meant) continue;
      const params: Details = { id: misspelt, cure: `Write ${meant}.`, isWarning: true };
      context.addIssue({ code: 'custom', path: [key], message: `This key is unknown, but close to ${meant}.`, params });
    }
  };
  const optionalShape = Object.fromEntries(Object.entries(shape).map(([key, schema]) => [key, schema.nullish()]));
  // `when` makes the check run even if a value beside the misspelt key is wrong.
  return anyMapping.pipe(z.looseObject(optionalShape).superRefine(warnOfNearMisses, { when: () => true }));
}
