import { afterEach, beforeEach, vi } from 'vitest';

/** Fake timers do not reach node:timers/promises, so a test mocks that module with this one. */
function sleep(ms, _value, { signal } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal?.addEventListener('abort', abort);
    globalThis.setTimeout(() => resolve(signal?.removeEventListener('abort', abort)), ms);
  });
}

export { sleep as setTimeout };

export function useFakeTime() {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());
}

export const pass = (seconds) => vi.advanceTimersByTimeAsync(seconds * 1000);
