import type { Address } from "./address.js";
import type { Book } from "./book.js";
import { isHeld, isReusable } from "./entry.js";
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

/** When the next released address may go to another holder. */
export function nextReuse(book: Book, pool: Pool, now: number): number {
  let next = Infinity;
  for (const { entry } of book.lines(pool.subnet)) {
    if (!isHeld(entry) && !isReusable(entry, now))
      next = Math.min(next, Date.parse(entry.reusableAt ?? "") || Infinity);
  }
  return next;
}
