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
