import { backoffMs } from "./backoff.js";

/** Return a delay to wait, nothing to rest until the next change, or throw to back off. */
export type Reconcile = (key: string) => Promise<{ requeueAfterMs?: number } | void>;

export interface QueueOptions {
  workers: number;
  signal: AbortSignal;
  onDone?(key: string, error: unknown): void;
}

const FIRST_RETRY_MS = 20;
const MAX_RETRY_MS = 10_000;
/** setTimeout fires at once past 2^31 ms. Waking early is harmless, since a reconcile asks again. */
const MAX_DELAY_MS = 86_400_000;

/** Keys waiting to be reconciled: each at most once in the queue, and never by two workers at a time. */
export class WorkQueue {
  private readonly waiting = new Set<string>();
  private readonly running = new Map<string, Promise<void>>();
  private readonly changedWhileRunning = new Set<string>();
  private readonly timers = new Map<string, { at: number; timer: NodeJS.Timeout }>();
  private readonly failures = new Map<string, number>();
  // Kept between calls: a new iterator would step over every key deleted since the set was last compacted.
  private next = this.waiting.values();
  private scheduled = false;

  constructor(
    private readonly reconcile: Reconcile,
    private readonly options: QueueOptions,
  ) {}

  get depth(): number {
    return this.waiting.size + this.running.size;
  }

  add(key: string): void {
    if (this.running.has(key)) this.changedWhileRunning.add(key);
    else this.waiting.add(key);
    if (this.scheduled) return;
    this.scheduled = true;
    // Not at once: changes that arrive together then share one reconcile.
    setImmediate(() => {
      this.scheduled = false;
      this.dispatch();
    });
  }

  /** The earliest delay asked for a key wins, so a stream of changes is reconciled once in each `ms`. */
  addAfter(key: string, ms: number): void {
    const delay = Math.min(ms, MAX_DELAY_MS);
    const at = Date.now() + delay;
    const pending = this.timers.get(key);
    if (pending && pending.at <= at) return;
    clearTimeout(pending?.timer);
    const timer = setTimeout(() => {
      this.timers.delete(key);
      this.add(key);
    }, delay);
    this.timers.set(key, { at, timer: timer.unref() });
  }

  /** Resolves when the reconciles now under way have ended. */
  async drain(): Promise<void> {
    await Promise.all(this.running.values());
  }

  private dispatch(): void {
    while (this.waiting.size > 0 && this.running.size < this.options.workers && !this.options.signal.aborted) {
      const { done, value: key } = this.next.next();
      if (done) this.next = this.waiting.values();
      else {
        this.waiting.delete(key);
        this.running.set(key, Promise.resolve(key).then(this.work));
      }
    }
  }

  private readonly work = async (key: string): Promise<void> => {
    try {
      const result = await this.reconcile(key);
      this.failures.delete(key);
      if (result?.requeueAfterMs !== undefined) this.addAfter(key, result.requeueAfterMs);
      this.options.onDone?.(key, undefined);
    } catch (error) {
      const failures = (this.failures.get(key) ?? 0) + 1;
      this.failures.set(key, failures);
      this.addAfter(key, backoffMs(failures, FIRST_RETRY_MS, MAX_RETRY_MS));
      this.options.onDone?.(key, error);
    }
    this.running.delete(key);
    if (this.changedWhileRunning.delete(key)) this.waiting.add(key);
    this.dispatch();
  };
}
