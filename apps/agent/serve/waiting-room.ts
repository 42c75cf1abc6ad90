import type { Drop } from "./counters.js";
import type { Shared } from "./station.js";

export const MAX_WAITING = 4096;
/** So that one machine cannot fill the room. */
export const MAX_WAITING_EACH = 64;

/** Frames whose answer is put off, until their time comes or a sibling answers them. */
export class WaitingRoom {
  private readonly timers = new Map<number, Set<NodeJS.Timeout>>();
  private size = 0;

  constructor(private readonly shared: Pick<Shared, "counters" | "onError">) {}

  /** Gives `resume` a copy of `frame` after `ms`, and counts the drop that it returns. */
  hold(key: number, ms: number, frame: Buffer, resume: (frame: Buffer) => Drop | undefined): Drop | undefined {
    const timers = this.timers.get(key) ?? new Set();
    if (this.size >= MAX_WAITING || timers.size >= MAX_WAITING_EACH) return "Busy";
    const copy = Buffer.from(frame);
    const finish = () => {
      if (!timers.delete(timer)) return;
      this.size--;
      if (timers.size === 0) this.timers.delete(key);
      try {
        this.shared.counters.drop(resume(copy));
      } catch (error) {
        this.shared.onError(error);
      }
    };
    // Timers run before sockets are read. After a stall, what came in meanwhile must be heard first.
    const timer = setTimeout(() => setImmediate(finish), ms);
    this.timers.set(key, timers.add(timer));
    this.size++;
    return undefined;
  }

  release(key: number, reason: Drop): void {
    const timers = this.timers.get(key);
    if (!timers) return;
    for (const timer of timers) clearTimeout(timer);
    this.shared.counters.dropped[reason] += timers.size;
    this.size -= timers.size;
    timers.clear();
    this.timers.delete(key);
  }

  close(): void {
    for (const key of this.timers.keys()) this.release(key, "SendFailed");
  }
}
