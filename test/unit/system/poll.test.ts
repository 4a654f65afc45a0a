import { getEventListeners, once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { abortAfter, childAbort } from '../../../src/system/poll.ts';

test('a child follows its parent, and never the other way', () => {
  const parent = new AbortController();
  const [first, second] = [childAbort(parent.signal), childAbort(parent.signal)];
  first.abort();
  expect([parent.signal.aborted, second.signal.aborted]).toEqual([false, false]);
  parent.abort('why');
  expect([second.signal.reason, childAbort(parent.signal).signal.reason]).toEqual(['why', 'why']);
});

test('children that overlap a garbage collection leave nothing on their parent', async () => {
  setFlagsFromString('--expose-gc');
  const parent = new AbortController();
  const children = [childAbort(parent.signal), childAbort(parent.signal)];
  await setImmediate();
  runInNewContext('gc')();
  for (const child of children) child.abort();
  expect(getEventListeners(parent.signal, 'abort')).toEqual([]);
});

test('a child with a timeout aborts with its reason, and leaves its parent alone', async () => {
  const parent = new AbortController();
  const reason = new Error('late');
  const { signal } = abortAfter(1, parent.signal, reason);
  await once(signal, 'abort');
  expect([signal.reason, parent.signal.aborted]).toEqual([reason, false]);
});
