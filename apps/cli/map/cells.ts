import { type Address, BLOCK_SIZE } from "#ipam/address";
import type { Book } from "#ipam/book";
import { isPoolOwned } from "#ipam/demand";
import { isHeld, isReusable } from "#ipam/entry";
import { missingBlocks } from "#ipam/network";
import type { Pool } from "#ipam/pool";
import { contains, type Range, type RangeSet, sizeOf, subtract, union, within } from "#ipam/ranges";

/** A cell of several addresses shows the first of these that it has. */
export const STATES = [
  "unknown",
  "conflict",
  "held",
  "released",
  "reserved",
  "free",
  "excluded",
  "special",
  "outside",
] as const;
export type State = (typeof STATES)[number];

export interface Cell extends Range {
  counts: Record<State, number>;
}

const MAX_CELLS = 1024;

/** Cuts an aligned part of a pool into equal cells. The cost follows the entries, not the size of the part. */
export function cellsOf(pool: Pool, book: Book, view: Range, contested: Address[], now: number): Cell[] {
  const unknown = union(missingBlocks(pool, book).map((first) => ({ first, last: first + BLOCK_SIZE - 1 })));
  const areas: [State, RangeSet][] = [
    ["unknown", unknown],
    ["free", subtract(pool.dynamic, unknown)],
    ["excluded", subtract(pool.excluded, unknown)],
  ];
  const step = Math.max(1, sizeOf([view]) / MAX_CELLS);
  const cells = Array.from({ length: sizeOf([view]) / step }, (_, i): Cell => {
    const range = { first: view.first + i * step, last: view.first + (i + 1) * step - 1 };
    const counts = Object.fromEntries(STATES.map((state) => [state, 0])) as Cell["counts"];
    for (const [state, area] of areas) counts[state] = step - sizeOf(subtract([range], area));
    counts.outside = step - counts.unknown - counts.free - counts.excluded;
    return { ...range, counts };
  });

  const points = new Map<Address, State>();
  for (const address of pool.special.keys()) points.set(address, "special");
  for (const address of pool.reservations.keys()) points.set(address, "reserved");
  for (const { address, entry } of book.lines(view)) {
    if (isHeld(entry) && !isPoolOwned(entry.owner)) points.set(address, "held");
    else if (!isReusable(entry, now) && !points.has(address))
      points.set(address, isHeld(entry) ? "special" : "released");
  }
  for (const address of contested) points.set(address, "conflict");
  for (const [address, state] of points) {
    if (!within(view, address)) continue;
    const { counts } = cells[Math.floor((address - view.first) / step)] as Cell;
    counts[areas.find(([, area]) => contains(area, address))?.[0] ?? "outside"]--;
    counts[state]++;
  }
  return cells;
}
