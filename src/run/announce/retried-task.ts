import { errorMessage } from '../../system/errors.ts';
import type { Log } from '../../system/log.ts';

const shortestGap = 5000;
const longestGap = 60_000;

/** Repeats a request until it succeeds. The pauses are long, because a sick API server may be why the run is stuck. */
export class RetriedTask {
  readonly #work: () => Promise<void>;
  readonly #log: Log;
  #isDue = false;
  #running: Promise<void> | undefined;
  #endedAt = Number.NEGATIVE_INFINITY;
  #gap = shortestGap;
  #lastError = '';

  constructor(work: () => Promise<void>, log: Log) {
    this.#work = work;
    this.#log = log;
  }

  get isDone(): boolean {
    return !this.#isDue && !this.#running;
  }

  /** There is something new to tell. */
  request(): void {
    this.#isDue = true;
    this.#gap = shortestGap;
  }

  /** Starts the work if it is due and its turn has come. */
  tick(): void {
    if (performance.now() - this.#endedAt >= this.#gap) this.#start();
  }

  /** One more try, without waiting for a turn. */
  async finish(): Promise<void> {
    await this.#running;
    this.#start();
    await this.#running;
  }

  #start(): void {
    if (!this.#isDue || this.#running) return;
    this.#isDue = false;
    this.#running = this.#work()
      .catch((error: unknown) => this.#postpone(errorMessage(error)))
      .finally(() => {
        this.#running = undefined;
        this.#endedAt = performance.now();
      });
  }

  #postpone(reason: string): void {
    if (reason !== this.#lastError) this.#log.debug(`The cluster has not been told yet: ${reason}`);
    this.#lastError = reason;
    this.#isDue = true;
    this.#gap = Math.min(2 * this.#gap, longestGap);
  }
}
