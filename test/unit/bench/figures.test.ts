import { expect, test } from 'vitest';
import { summarise } from '../../bench/compare.ts';
import { downloadSeconds } from '../../bench/pulls.ts';

const run = (seconds, floorSeconds = 0) => ({
  seconds,
  floorSeconds,
  startSeconds: 0,
  steps: {},
  ownSeconds: 0,
  peakMiB: 0,
});

test('both ratios compare medians', () => {
  const { ratio, toFloor } = summarise([run(9, 4), run(30, 5), run(10, 9)], [run(40)]);
  expect({ ratio, toFloor }).toEqual({ ratio: 0.25, toFloor: 2 });
});

test('without a baseline there is a floor but no ratio', () => {
  expect(summarise([run(9, 6)], [])).toMatchObject({ ratio: undefined, toFloor: 1.5 });
});

test('the download counts a shared layer once', () => {
  const base = { digest: 'base', size: 5e6 };
  expect(downloadSeconds([base, { digest: 'etcd', size: 20e6 }, base], 100)).toBe(2);
});
