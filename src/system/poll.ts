import { setTimeout as sleep } from 'node:timers/promises';

/** A young wait is polled quickly, so that little time is lost, and an old one once a second. */
export function pauseAfter(waited: number): number {
  return Math.min(1000, Math.max(10, waited / 100));
}

/**
 * Calls `expire` after the delay, unless the returned function has been called. A process that was kept off the CPU
 * runs its timers before it reads its sockets, so `expire` also waits until those have been read.
 */
export function startDeadline(delay: number, expire: () => void): () => void {
  let afterReading: NodeJS.Immediate | undefined;
  const timer = setTimeout(() => {
    afterReading = setImmediate(expire);
  }, delay);
  return () => {
    clearTimeout(timer);
    clearImmediate(afterReading);
  };
}

/** Whether the condition came true in time. */
export async function becomesTrue(condition: () => boolean, timeout: number, signal: AbortSignal): Promise<boolean> {
  const start = performance.now();
  while (!condition()) {
    if (performance.now() - start > timeout) return false;
    await sleep(pauseAfter(performance.now() - start), undefined, { signal });
  }
  return true;
}

type ChildAbort = { signal: AbortSignal; abort(reason?: unknown): void };

/** A signal that also follows its parent until aborted. AbortSignal.any would leave a trace on a long-lived parent. */
export function childAbort(parent: AbortSignal): ChildAbort {
  const controller = new AbortController();
  const follow = (): void => controller.abort(parent.reason);
  if (parent.aborted) follow();
  else parent.addEventListener('abort', follow);
  controller.signal.addEventListener('abort', () => parent.removeEventListener('abort', follow));
  return { signal: controller.signal, abort: (reason) => controller.abort(reason) };
}

/** A child that also aborts, with `reason`, after the timeout. Aborting it sooner cancels the timer. */
export function abortAfter(timeout: number, parent: AbortSignal, reason?: Error): ChildAbort {
  const child = childAbort(parent);
  const expire = (): void => child.abort(reason);
  if (!parent.aborted) child.signal.addEventListener('abort', startDeadline(timeout, expire));
  return child;
}

/** Stops waiting for work that cannot itself be stopped. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
