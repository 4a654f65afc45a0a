import { setTimeout as sleep } from 'node:timers/promises';

type Truthy<T> = Exclude<T, false | null | undefined | 0 | ''>;

/** Thrown by a probe to end the wait at once. */
export class Hopeless extends Error {}

/** Asks `probe` until it gives something truthy, and returns that. A probe that throws is asked again. */
export async function until<T>(
  what: string,
  probe: () => T | Promise<T>,
  timeoutMs = 120_000,
  intervalMs = 100,
): Promise<Truthy<T>> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    let reason = '';
    try {
      const value = await probe();
      if (value) return value as Truthy<T>;
    } catch (error) {
      if (error instanceof Hopeless) throw new Error(`gave up waiting until ${what}: ${error.message}`);
      reason = `: ${(error as Error).message}`;
    }
    if (Date.now() >= deadline) throw new Error(`waited ${timeoutMs / 1000} s in vain until ${what}${reason}`);
    await sleep(intervalMs);
  }
}
