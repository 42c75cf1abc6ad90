import type { Hold, NeighbourReport } from "#api/kinds";

/** Longer than a switch port takes to forward again, and a kubelet to give up a dead connection. */
export const SETTLE_MS = 60_000;

/** A live agent that has been asked about this outage. */
export interface Witness {
  askedAt: number;
  /** Undefined until it has answered. */
  result?: NeighbourReport["result"];
  /** Its own node was connected before the outage began, and has been since. */
  steady: boolean;
}

export interface Outage {
  since: number;
  holdMs: number;
  witnesses: Witness[];
  /** What was last decided in this outage. */
  before?: Hold["state"];
}

export const isReleased = (state: Hold["state"] | undefined): boolean => state === "Missed" || state === "Expired";

/** What becomes of the pods of a node whose kubelet is silent, and when time alone may change that. */
export function decide(outage: Outage, now: number): { state: Hold["state"]; recheckAt?: number } {
  const end = outage.since + outage.holdMs;
  if (now >= end) return { state: "Expired" };
  const witnesses = outage.witnesses.filter(({ result }) => result !== "NoInterface");
  if (witnesses.some(({ result }) => result === "Heard")) return { state: "Heard", recheckAt: end };
  // Losing the witnesses does not revive a node, and to hold again would restart its pods' eviction timers.
  if (outage.before === "Missed") return { state: "Missed", recheckAt: end };
  if (witnesses.length === 0) return { state: "NoWitness", recheckAt: end };
  if (witnesses.some(({ result }) => !result)) return { state: "Asking", recheckAt: end };
  // A witness that has itself just come back may only be the first of its site to do so.
  const settled = Math.min(...witnesses.map(({ steady, askedAt }) => (steady ? now : askedAt + SETTLE_MS)));
  return now < settled ? { state: "Asking", recheckAt: Math.min(settled, end) } : { state: "Missed", recheckAt: end };
}
