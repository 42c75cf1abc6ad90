export const BURST = 6;
export const REFILL_MS = 15_000;

/** Lets a few writes through at once, and then one in 15 s, however often the findings change. */
export class WriteLimit {
  private paidUntil = -Infinity;

  take(now: number): boolean {
    const next = Math.max(this.paidUntil, now) + REFILL_MS;
    if (next - now > BURST * REFILL_MS) return false;
    this.paidUntil = next;
    return true;
  }
}
