const WARN_FROM = 10;
const QUIET_MS = 600_000;

/** Counts repairs of each object, to find those that another writer keeps undoing. */
export class Contests {
  private readonly streaks = new Map<string, { count: number; at: number; what: string }>();

  /** True for the repair that makes it a contest. */
  repaired(key: string, what: string, now: number): boolean {
    this.expire(now);
    const { count = 0, what: first } = this.streaks.get(key) ?? {};
    // The words then stay, so that a rival cannot make the status change with each write.
    this.streaks.set(key, { count: count + 1, at: now, what: first && count >= WARN_FROM ? first : what });
    return count + 1 === WARN_FROM;
  }

  forget(key: string): void {
    this.streaks.delete(key);
  }

  current(now: number): string[] {
    this.expire(now);
    return [...this.streaks].flatMap(([key, { count, what }]) => (count >= WARN_FROM ? `${key}: ${what}` : [])).sort();
  }

  private expire(now: number): void {
    for (const [key, { at }] of this.streaks) if (now - at >= QUIET_MS) this.streaks.delete(key);
  }
}
