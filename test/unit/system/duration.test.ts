import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../../src/system/units.ts';

test.each(Object.entries({ 0: 0, '90s': 9e4, '1m30s': 9e4, '1.5h': 5.4e6, '.5s': 500, '+2ms': 2, '3000us': 3 }))(
  'reads %s',
  (text, ms) => expect(parseDuration(text)).toBe(ms),
);

test.each(['', '90', 's', '-1s', '1d', '1m 30s', '1s1', '1e3s'])('"%s" is no duration', (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

test.each(
  Object.entries({ '0s': -5, '850ms': 850, '1s': 999.6, '4.2s': 4210, '1m': 59_960, '1m30s': 9e4, '2h': 7.2e6 }),
)('writes %s', (text, ms) => expect(formatDuration(ms)).toBe(text));

test('what is written reads back to within half a second', () => {
  const property = fc.property(fc.nat(), (ms) => Math.abs(parseDuration(formatDuration(ms)) - ms) <= 500);
  fc.assert(property, { seed: 20240607 });
});
