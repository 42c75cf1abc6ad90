const INTERVAL_MS = 10_000;

/** For log lines that a guest can cause: one in 10 s gets through, with the number held back before it. */
export function throttle<Args extends unknown[]>(
  write: (suppressed: number, ...args: Args) => void,
): (...args: Args) => void {
  let last = -Infinity;
  let suppressed = 0;
  return (...args) => {
    const now = performance.now();
    if (now - last < INTERVAL_MS) {
      suppressed++;
      return;
    }
    write(suppressed, ...args);
    last = now;
    suppressed = 0;
  };
}
