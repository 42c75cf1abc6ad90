import type { Book } from "#ipam/book";
import { isHeld } from "#ipam/entry";
import type { Pool } from "#ipam/pool";
import { contains, formatRange, only, overlaps, type Range, subtract } from "#ipam/ranges";

export interface Tenant {
  pool: Pool;
  book: Book;
}

/** Addresses that one pool gives out, or has given, and that the other uses too. */
function clash(giver: Tenant, { pool, book }: Tenant): Range | undefined {
  const [both] = subtract(giver.pool.dynamic, subtract(giver.pool.dynamic, pool.dynamic));
  if (both) return both;
  const held = [...book.lines(giver.pool.subnet)].filter(({ entry }) => isHeld(entry)).map(({ address }) => address);
  const isGiven = (address: number) => {
    const entry = giver.book.at(address);
    return contains(giver.pool.dynamic, address) || (entry !== undefined && isHeld(entry));
  };
  const [first] = [...pool.special.keys(), ...held].filter(isGiven).sort((a, b) => a - b);
  return first === undefined ? undefined : only(first);
}

/** Each network has a ledger of its own, so two on one segment can both give out an address. */
export function segmentClashes(own: Tenant, neighbours: Tenant[]): string[] {
  return neighbours.flatMap((other) => {
    if (other.pool.network === own.pool.network || !overlaps(other.pool.subnet, own.pool.subnet)) return [];
    const range = clash(own, other) ?? clash(other, own);
    return range
      ? [`Pool ${other.pool.key}, of another network on the same interface and VLAN, also uses ${formatRange(range)}.`]
      : [];
  });
}
