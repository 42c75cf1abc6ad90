import { type Address, BLOCK_SIZE, blockOf, formatAddress } from "#ipam/address";
import { Allocator } from "#ipam/allocator";
import { Book, type Line } from "#ipam/book";
import { type Demand, describeOwner, isReservedFor } from "#ipam/demand";
import { isHeld } from "#ipam/entry";
import { missingBlocks } from "#ipam/network";
import type { Pool, Reservation } from "#ipam/pool";

export interface Rebuild {
  base: Address;
  lines: Line[];
  /** What cannot be recovered. If there is any, the block is written only when the loss is accepted. */
  losses: string[];
}

export interface Plan {
  rebuilds: Rebuild[];
  /** The holders that show no address, and so may have had one in any missing block. */
  unknown: string[];
}

export const missingIn = (pools: Pool[], book: Book): Address[] =>
  [...new Set(pools.flatMap((pool) => missingBlocks(pool, book)))].sort((a, b) => a - b);

/** The missing blocks of one network, as its demands remember them. */
export function planRebuild(pools: Pool[], book: Book, demands: Demand[], now: number): Plan {
  const rebuilds = new Map(
    missingIn(pools, book).map((base): [Address, Rebuild] => [base, { base, lines: [], losses: [] }]),
  );
  const whole = new Book(book);
  for (const base of rebuilds.keys()) whole.open(base);
  const remembering = demands
    .filter((demand): demand is Demand & { bound: Address } => rebuilds.has(blockOf(demand.bound ?? Number.NaN)))
    .sort((a, b) => a.created.localeCompare(b.created));

  const holderAt = new Map(remembering.map((demand) => [demand.bound, demand]));
  const isUnopposed = (reservation: Reservation) => {
    const holder = holderAt.get(reservation.address);
    return !holder || isReservedFor(reservation, holder);
  };
  const frozen = pools.map((pool) => ({
    ...pool,
    // Paused, the allocator believes each status and gives out nothing else.
    spec: { ...pool.spec, paused: true },
    // A reservation does not take an address from its holder.
    reservations: new Map([...pool.reservations].filter(([, reservation]) => isUnopposed(reservation))),
  }));
  const allocator = new Allocator({ pools: frozen, book: whole, now, allows: () => true, inDoubt: () => false });
  const { draft } = allocator;

  for (const demand of remembering) {
    const { owner, bound } = demand;
    allocator.decide(demand);
    // If another has its MAC, it keeps the address without one.
    if (!draft.at(bound)) allocator.decide({ ...demand, mac: undefined });
    const holder = draft.at(bound)?.owner;
    if (holder === owner) continue;
    const cause = holder ? `so does ${describeOwner(holder)}, which keeps it` : "no pool can give that address";
    rebuilds.get(blockOf(bound))?.losses.push(`${describeOwner(owner)} shows ${formatAddress(bound)}, but ${cause}.`);
  }
  for (const rebuild of rebuilds.values()) {
    rebuild.lines = [...draft.lines({ first: rebuild.base, last: rebuild.base + BLOCK_SIZE - 1 })];
    if (rebuild.lines.length + rebuild.losses.length === 0) rebuild.losses.push("No status names an address in it.");
  }

  const isAccountedFor = ({ owner, bound, address, role }: Demand) =>
    bound !== undefined ||
    role === "reservation" ||
    book.ownedBy(owner).some(({ entry }) => isHeld(entry)) ||
    (address !== undefined && !draft.at(address));
  const unknown = demands.filter((demand) => !isAccountedFor(demand)).map(({ owner }) => describeOwner(owner));
  return { rebuilds: [...rebuilds.values()], unknown: [...new Set(unknown)] };
}
