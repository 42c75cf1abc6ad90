import type { Address } from "./address.js";
import type { Book } from "./book.js";
import { isHeld, isReusable, macKeptUntil } from "./entry.js";
import type { Pool } from "./pool.js";
import { contains } from "./ranges.js";

/** The free addresses of a pool in the order that they are given out: never used, then longest released. */
export function* supply(pool: Pool, book: Book, draft: Book, now: number): Generator<Address, void> {
  yield* draft.neverUsed(pool.dynamic);
  const free = [...book.lines(pool.subnet)].filter(
    ({ address, entry }) => isReusable(entry, now) && contains(pool.dynamic, address),
  );
  free.sort(
    (a, b) => Date.parse(a.entry.releasedAt ?? "") - Date.parse(b.entry.releasedAt ?? "") || a.address - b.address,
  );
  for (const { address, entry } of free) if (draft.at(address) === entry) yield address;
}

/** When a released address, or its MAC, next comes free for another holder. */
export function nextReuse(book: Book, pool: Pool, now: number): number {
  let next = Infinity;
  for (const { entry } of book.lines(pool.subnet)) {
    if (isHeld(entry)) continue;
    for (const at of [macKeptUntil(entry), Date.parse(entry.reusableAt ?? "")]) if (at > now) next = Math.min(next, at);
  }
  return next;
}
