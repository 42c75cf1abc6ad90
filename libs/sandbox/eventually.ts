import { setTimeout as sleep } from "node:timers/promises";

export interface Patience {
  timeoutMs?: number;
  intervalMs?: number;
  /** Ends the wait early, with the signal's reason. */
  signal?: AbortSignal;
}

/**
 * Repeats `attempt` until it neither throws nor returns `false`, and gives its result. When time is up, the last
 * error is thrown.
 */
export async function eventually<T>(
  attempt: () => T | Promise<T>,
  { timeoutMs = 30_000, intervalMs = 50, signal }: Patience = {},
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    try {
      const result = await attempt();
      if (result === false) throw new Error(`still false after ${timeoutMs} ms: ${attempt.toString()}`);
      return result;
    } catch (error) {
      signal?.throwIfAborted();
      if (performance.now() >= deadline) throw error;
    }
    await sleep(intervalMs);
  }
}
