import type { Entry } from "#api/kinds";
import type { Address } from "./address.js";

export const isHeld = (entry: Entry): boolean => entry.releasedAt === undefined;

/** Whether DHCP gives this entry's address to its MAC. */
export const isServed = (entry: Entry): entry is Entry & { mac: string } =>
  isHeld(entry) && !entry.paused && entry.mac !== undefined;

/** Of two held entries with one MAC, the controller and every agent must pick the same one. */
export function precedes(a: { since: string; address: Address }, b: { since: string; address: Address }): boolean {
  return a.since === b.since ? a.address < b.address : a.since < b.since;
}

export const isReusable = (entry: Entry, now: number): boolean =>
  !isHeld(entry) && Date.parse(entry.reusableAt ?? "") <= now;

/** How an owner went: its machine is known to be gone, only its claim was seen to go, or nobody saw. */
export type Departure = "machineGone" | "deleted" | "unseen";

export const DAY_MS = 86_400_000;
/** How long the rest of a restore is waited for, where waiting holds up somebody else. */
export const RESTORE_GRACE_MS = 600_000;

/** Until when the MAC of an owner that went unseen is kept for it. 0 for any other entry. */
export const macKeptUntil = ({ ownerMissing, releasedAt = "" }: Entry): number =>
  ownerMissing ? Date.parse(releasedAt) + RESTORE_GRACE_MS : 0;

export function released(entry: Entry, departure: Departure, now: number): Entry {
  const leaseMs = (entry.longestLease ?? 0) * 1000;
  const holdMs = { machineGone: 0, deleted: leaseMs, unseen: Math.max(leaseMs, DAY_MS) }[departure];
  return {
    ...entry,
    releasedAt: new Date(now).toISOString(),
    reusableAt: new Date(now + holdMs).toISOString(),
    ownerMissing: departure === "unseen" || undefined,
  };
}

/** The API server does not check entries. One that an edit by hand has spoilt is neither served nor given away. */
export const readable = (entry: Partial<Entry> | null): Entry =>
  typeof entry?.owner === "string" ? (entry as Entry) : { owner: "Unreadable//", pool: "", since: "" };
