import fc from 'fast-check';
import { expect, test } from 'vitest';
import { wrap } from '../../../src/cli/output.ts';

test('text hangs under its label, and a flag is not broken at its dashes', () => {
  const filler = 'x'.repeat(65);
  expect(wrap('Seen: ', `${filler} --skip-phases\n\nend`)).toEqual([
    `Seen: ${filler}`,
    '      --skip-phases',
    '      ',
    '      end',
  ]);
});

test('any text fits in 80 columns and loses only spaces', () => {
  const words = fc.array(fc.stringMatching(/^[a-z/-]{1,200}$/, { size: 'large' }), { maxLength: 20 });
  const property = fc.property(words, (list) => {
    const lines = wrap('    ', list.join(' '));
    expect(lines.filter((line) => line.length > 80)).toEqual([]);
    expect(lines.join('').replaceAll(' ', '')).toBe(list.join(''));
  });
  fc.assert(property, { seed: 1 });
});

test('a label that is wider than the terminal keeps its text', () => {
  const label = 'x'.repeat(90);
  expect(wrap(label, 'ROLLS')).toEqual([`${label}ROLLS`]);
});
