import type { Book, Line } from "./book.js";
import { type Demand, isReservedFor } from "./demand.js";
import { isHeld, isReusable } from "./entry.js";
import type { Pool } from "./pool.js";
import { contains, sizeOf } from "./ranges.js";
import { NO_SQUATTERS, withheld } from "./squatters.js";

export interface Usage {
  used: number;
  available: number;
  released: number;
  /** Held addresses that the pool, as it is now, would not give to their holders. */
  stranded: Line[];
}

export function usageOf(
  pool: Pool,
  book: Book,
  demandOf: (owner: string) => Demand | undefined,
  now: number,
  squatters = NO_SQUATTERS,
): Usage {
  const usage: Usage = { used: 0, available: sizeOf(pool.dynamic), released: 0, stranded: [] };
  for (const line of book.lines(pool.subnet)) {
    const { address, entry } = line;
    if (isReusable(entry, now)) continue;
    const dynamic = contains(pool.dynamic, address);
    if (dynamic) usage.available--;
    const demand = demandOf(entry.owner);
    if (!isHeld(entry)) usage.released++;
    else if (demand?.role !== "server") {
      usage.used++;
      if (!dynamic && demand?.role === "claim" && isStranded(pool, line, demand)) usage.stranded.push(line);
    }
  }
  usage.available -= withheld(pool, book, squatters, now).length;
  usage.stranded.sort((a, b) => a.address - b.address);
  return usage;
}

function isStranded(pool: Pool, { address, entry }: Line, demand: Demand): boolean {
  const reservation = pool.reservations.get(address);
  if (reservation) return !isReservedFor(reservation, entry);
  return (
    pool.special.has(address) ||
    contains(pool.excluded, address) ||
    (demand.address !== address && !pool.servers.has(address))
  );
}
