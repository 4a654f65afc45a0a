import { setTimeout as sleep } from 'node:timers/promises';

/** Does `work` again and again until the signal aborts. A failure is handed to `onError`, and ends nothing. */
export async function repeat(
  work: () => Promise<unknown>,
  intervalMs: number,
  signal: AbortSignal,
  onError: (error: Error) => void = () => {},
): Promise<void> {
  while (!signal.aborted) {
    await work().catch((error: Error) => signal.aborted || onError(error));
    await sleep(intervalMs);
  }
}
