import { setTimeout as sleep } from 'node:timers/promises';

const shortestGap = 250;

/** Keeps repeats of one request apart, whichever steps make them. The cluster that we poll is often unwell. */
export class Pacer {
  readonly #nextTurns = new Map<string, number>();

  async awaitTurn(request: string, signal: AbortSignal): Promise<void> {
    // Another caller may take the turn while this one sleeps, so the clock is read again.
    for (let wait = this.#waitFor(request); wait > 0; wait = this.#waitFor(request)) {
      await sleep(Math.ceil(wait), undefined, { signal });
    }
    this.#nextTurns.set(request, performance.now() + shortestGap);
  }

  #waitFor(request: string): number {
    return (this.#nextTurns.get(request) ?? 0) - performance.now();
  }
}
