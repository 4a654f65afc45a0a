import { expect, test } from 'vitest';
import { withSettings } from '../../../../src/input/settings/edit.ts';

const set = (file) => withSettings(file && Buffer.from(file), [{ name: 'linger', value: '1m' }]);

test.each([
  [undefined, 'linger: 1m\n'],
  ['# why\nfallback: no # because', '# why\nfallback: no # because\nlinger: 1m\n'],
  ['linger:   "5m" # because\nlingre: 2m\n', 'linger:   1m # because\nlingre: 2m\n'],
  ['linger: 2m\nlinger: soon\n', 'linger: 2m\nlinger: 1m\n'],
  ['linger:\nfallback: no\n', 'linger: 1m\nfallback: no\n'],
  ['{"linger": "2m"}', '{"linger": 1m}'],
  ['{"fallback": "no"}', '{"fallback": "no"}\n---\nlinger: 1m\n'],
  ['  fallback: no\n', '  fallback: no\n---\nlinger: 1m\n'],
  ['linger: &a 2m\nphase-timeout: *a\n', 'linger: &a 2m\nphase-timeout: *a\n---\nlinger: 1m\n'],
  ['\uFEFFfallback: no\r\n', 'fallback: no\nlinger: 1m\n'],
  [Buffer.from('\uFEFF# é\r\n', 'utf-16le'), '# é\nlinger: 1m\n'],
])('%j becomes %j', (before, after) => {
  expect(set(before)).toBe(after);
});

test('of two assignments to one name, the last counts', () => {
  const assignments = ['1m', '2m'].map((value) => ({ name: 'linger', value }));
  expect(withSettings(undefined, assignments)).toBe('linger: 2m\n');
});

test.each([
  ['linger: [', /config.yaml line 1/],
  ['- a list', /not a mapping/],
  [Array.from({ length: 100 }, (_, index) => `name${index}: 1\n`).join(''), /too long for linger/],
])('refuses a file that a run would not read the setting from', (file, words) => {
  expect(() => set(file)).toThrow(words);
});
