const SHOWN_VIOLATIONS = 20;

/** What happened, as counts, and every broken promise. */
export class Report {
  readonly violations: string[] = [];
  readonly #counts = new Map<string, number>();
  readonly #began = performance.now();

  count(what: string, by = 1): void {
    this.#counts.set(what, (this.#counts.get(what) ?? 0) + by);
  }

  say(text: string): void {
    console.log(`${((performance.now() - this.#began) / 1000).toFixed(1).padStart(7)} s  ${text}`);
  }

  violation(text: string): void {
    if (this.violations.push(text) <= SHOWN_VIOLATIONS) this.say(`VIOLATION: ${text}`);
  }

  summary(): string {
    const rows = [...this.#counts].sort(([a], [b]) => a.localeCompare(b));
    rows.push(["violations", this.violations.length]);
    return rows.map(([what, count]) => `${String(count).padStart(9)}  ${what}`).join("\n");
  }
}
