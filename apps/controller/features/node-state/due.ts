import { type Address, formatAddress } from "#ipam/address";
import type { Squatters } from "#ipam/squatters";

/** Speakers are given twice what they must have, so that the list changes once in this many allocations. */
export const LOOK_AHEAD = 8;

/** The addresses to probe. Squatters on the way stay in the list, so that a new speaker finds them too. */
export function nextDue(supply: Iterable<Address>, squatters: Squatters, before: string[] = []): string[] {
  const listed = new Set(before);
  const next: string[] = [];
  let free = 0;
  for (const address of supply) {
    next.push(formatAddress(address));
    if (squatters.has(address)) continue;
    if (++free === LOOK_AHEAD && next.every((text) => listed.has(text))) return before;
    if (free === 2 * LOOK_AHEAD) break;
  }
  return next.every((text) => listed.has(text)) ? before : next;
}
