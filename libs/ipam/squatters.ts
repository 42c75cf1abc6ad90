import type { Address } from "./address.js";
import type { Book } from "./book.js";
import { isReusable } from "./entry.js";
import type { Pool } from "./pool.js";
import { contains, sizeOf } from "./ranges.js";
import { supply } from "./supply.js";

/** The MAC that agents have found using each address. */
export type Squatters = ReadonlyMap<Address, string>;

export const NO_SQUATTERS: Squatters = new Map();

/** The free addresses that are not given out. ARP can be forged, so they are a quarter of the pool at most. */
export function withheld(pool: Pool, book: Book, squatters: Squatters, now: number): Address[] {
  const free = [...squatters.keys()].filter((address) => {
    const entry = book.at(address);
    return contains(pool.dynamic, address) && (!entry || isReusable(entry, now));
  });
  return free.sort((a, b) => a - b).slice(0, Math.max(1, Math.floor(sizeOf(pool.dynamic) / 4)));
}

/** The pool's supply without the withheld addresses. Other squatters' addresses come last. */
export function* supplyAround(
  squatters: Squatters,
  pool: Pool,
  book: Book,
  draft: Book,
  now: number,
): Generator<Address, void> {
  const passed: Address[] = [];
  for (const address of supply(pool, book, draft, now)) {
    if (squatters.has(address)) passed.push(address);
    else yield address;
  }
  const kept = new Set(withheld(pool, book, squatters, now));
  for (const address of passed) if (!kept.has(address) && draft.at(address) === book.at(address)) yield address;
}
