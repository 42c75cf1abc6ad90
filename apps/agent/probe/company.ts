import { MAX_UNANSWERED } from "./evidence.js";

/** Whether this agent hears another on a segment. After a silence it calls, and gives up after a few calls. */
export class Company {
  /** Set by the packet path. */
  heard = false;
  private heardAt: number | undefined;
  private calls = 0;

  constructor(private readonly since: number) {}

  get everHeard(): boolean {
    return this.heard || this.heardAt !== undefined;
  }

  get isIsolated(): boolean {
    return !this.heard && this.calls > MAX_UNANSWERED;
  }

  restoreIsolated(): void {
    if (this.heardAt === undefined) this.calls = MAX_UNANSWERED + 1;
  }

  /** Says whether to call now. A speaker that has never heard anyone does not wait for the silence to last. */
  recheck(now: number, role: "Speaker" | "Standby" | "Alone", silenceMs: number): boolean {
    if (this.heard) this.heardAt = now;
    if (this.heard || role === "Alone") {
      this.heard = false;
      this.calls = 0;
      return false;
    }
    const impatient = this.heardAt === undefined && role === "Speaker";
    if (!impatient && now - (this.heardAt ?? this.since) < silenceMs) return false;
    this.calls++;
    return true;
  }
}
