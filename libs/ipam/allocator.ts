import type { Boot, Entry } from "#api/kinds";
import { sameJson } from "#kube/same";
import { type Address, blockOf } from "./address.js";
import { Book, type Line } from "./book.js";
import { claimKeyOf, type Demand, isPoolOwned, isReservedFor, type Outcome, parseOwner } from "./demand.js";
import { type Departure, isHeld, isReusable, macKeptUntil, precedes, released } from "./entry.js";
import { haltOf, missingBlocks, poolAt } from "./network.js";
import type { Pool, Problem, Reservation } from "./pool.js";
import { contains } from "./ranges.js";
import * as refuse from "./refusals.js";
import { NO_SQUATTERS, type Squatters, supplyAround, withheld } from "./squatters.js";

export interface Situation {
  pools: Pool[];
  /** May be stale. It is never changed here. */
  book: Book;
  now: number;
  allows(pool: Pool, namespace: string): boolean;
  /** Whether an owner seems to be gone, which a live read has yet to confirm. */
  inDoubt(owner: string): boolean;
  /** By pool. */
  squatters?: ReadonlyMap<string, Squatters>;
}

/** A demand cannot be decided until the fate of another owner is known. */
export const UNDECIDED = Symbol("undecided");

const rank = ({ address, entry }: Line) => ({ address, since: entry.since });
const oldest = (lines: Line[]) => lines.toSorted((a, b) => (precedes(rank(a), rank(b)) ? -1 : 1))[0];
const lastReleased = (lines: Line[]) =>
  lines.toSorted((a, b) => ((a.entry.releasedAt ?? "") > (b.entry.releasedAt ?? "") ? -1 : 1))[0];

/**
 * Decides demands one by one, on a draft of the ledger. Its outcomes hold only once every block of the
 * draft has been written by compare-and-swap, which is also what exposes a stale book.
 */
export class Allocator {
  readonly draft: Book;
  private readonly halts: Map<Pool, Problem | undefined>;
  private readonly missing: Set<Address>;
  private readonly supplies = new Map<Pool, Generator<Address, void>>();

  constructor(private readonly situation: Situation) {
    const { pools, book } = situation;
    this.draft = new Book(book);
    this.halts = new Map(pools.map((pool) => [pool, haltOf(pool, book)]));
    this.missing = new Set(pools.flatMap((pool) => missingBlocks(pool, book)));
  }

  /** Releases what an owner holds, but for one address. */
  release(owner: string, departure: Departure, except?: Address): void {
    for (const { address, entry } of this.draft.ownedBy(owner)) {
      if (isHeld(entry) && address !== except) this.draft.set(address, released(entry, departure, this.situation.now));
    }
  }

  /** `shown` is the address last reported for this very demand, which needs no second proof. */
  decide(demand: Demand, shown?: Address): Outcome | typeof UNDECIDED {
    const { bound } = demand;
    if (bound !== undefined && this.missing.has(blockOf(bound))) return { address: bound };
    const outcome = this.choose(demand);
    if (outcome === UNDECIDED || demand.role === "reservation" || outcome.address === bound) return outcome;
    // A status is about to change on the word of these blocks.
    if (bound !== undefined) this.relyOn(bound);
    if (outcome.address !== undefined && outcome.address !== shown) this.relyOn(outcome.address);
    return outcome;
  }

  private choose(demand: Demand): Outcome | typeof UNDECIDED {
    const { pools } = this.situation;
    const reservation = this.reservationFor(demand);
    const current = this.currentAddress(demand);
    if (this.isMetByItsClaim(demand)) return { address: demand.address };

    const rival = this.rivalForMac(demand, current);
    if (rival) {
      return isHeld(rival.entry) && this.situation.inDoubt(rival.entry.owner)
        ? UNDECIDED
        : this.yieldMac(demand, current, rival);
    }

    const wanted = demand.address ?? reservation?.address;
    let address = current;
    let problem: Problem | undefined;
    if (wanted !== undefined && wanted !== current) {
      const holder = this.draft.at(wanted);
      if (holder && isHeld(holder) && this.situation.inDoubt(holder.owner)) return UNDECIDED;
      problem = this.whyNot(demand, wanted, reservation);
      if (!problem) address = wanted;
    } else if (current === undefined) {
      const found = this.findAddress(demand);
      if (typeof found === "number") address = found;
      else problem = found;
    }

    if (address === undefined) {
      // With no pool there is nothing to judge the status by, and it may be the last record of the address.
      const unjudged = demand.bound !== undefined && pools.length === 0 && !this.draft.at(demand.bound);
      return { address: unjudged ? demand.bound : undefined, problem };
    }
    const servedElsewhere =
      reservation && this.heldWithMac(demand).find((line) => line.address !== address && isPoolOwned(line.entry.owner));
    if (servedElsewhere) problem ??= refuse.reservedElsewhere(demand.mac ?? "", servedElsewhere.address);
    const entry = this.hold(
      servedElsewhere ? { ...demand, mac: undefined } : demand,
      address,
      address === reservation?.address ? reservation : undefined,
    );
    if (!poolAt(pools, address)) problem ??= refuse.poolGone(address, entry.pool);
    return { address, problem: problem ?? (entry.paused ? refuse.paused : undefined) };
  }

  private isMetByItsClaim({ role, owner, address }: Demand): boolean {
    if (role !== "reservation" || address === undefined) return false;
    const entry = this.draft.at(address);
    const reservation = poolAt(this.situation.pools, address)?.reservations.get(address);
    return Boolean(entry && reservation && entry.owner !== owner && isHeld(entry) && isReservedFor(reservation, entry));
  }

  /** The address that the owner has a right to keep, whatever the pool now says. Its status has the last word. */
  private currentAddress(demand: Demand): Address | undefined {
    const { bound } = demand;
    const own = this.draft.ownedBy(demand.owner).filter((line) => this.mayKeep(demand, line));
    if (bound !== undefined && (own.some(({ address }) => address === bound) || this.mayAdopt(demand, bound)))
      return bound;
    const line =
      oldest(own.filter(({ entry }) => isHeld(entry))) ?? lastReleased(own.filter(({ entry }) => entry.ownerMissing));
    return line?.address;
  }

  private mayKeep({ mac, role }: Demand, { address, entry }: Line): boolean {
    const { pools } = this.situation;
    const pool = poolAt(pools, address);
    // Its pool was made again with another CIDR.
    if (!pool) return !pools.some(({ key }) => key === entry.pool);
    // Agents answer ARP for the server's address, so it must give way to whatever the pool now says is there.
    if (role === "server")
      return (
        ![pool.special, pool.servers, pool.reservations].some((kept) => kept.has(address)) &&
        !contains(pool.excluded, address)
      );
    // A reserved address stays with the reserved MAC, and does not follow a NIC to another.
    const reservedMac = pool.reservations.get(address)?.mac;
    return (
      role !== "claim" || reservedMac === undefined || reservedMac !== entry.mac || reservedMac === (mac ?? reservedMac)
    );
  }

  /** A status that names a free address is believed: it may be all that is left of a lost block. */
  private mayAdopt(demand: Demand, address: Address): boolean {
    const pool = poolAt(this.situation.pools, address);
    if (!pool || pool.special.has(address) || this.draft.at(address)?.owner === demand.owner) return false;
    return this.isFreeFor(demand, address) && this.isUnreservedFor(demand, pool, address);
  }

  private reservationFor(demand: Demand): Reservation | undefined {
    if (demand.role !== "claim") return undefined;
    for (const { key, reservations, reservationsByMac, reservationsByClaim, invalid } of this.situation.pools) {
      if (invalid || reservations.size === 0 || (demand.pool ?? key) !== key) continue;
      const reservation = reservationsByMac.get(demand.mac ?? "") ?? reservationsByClaim.get(claimKeyOf(demand.owner));
      if (reservation && isReservedFor(reservation, demand)) return reservation;
    }
    return undefined;
  }

  private heldWithMac({ mac, owner }: Demand): Line[] {
    return mac === undefined
      ? []
      : this.draft.withMac(mac).filter(({ entry }) => isHeld(entry) && entry.owner !== owner);
  }

  /** The entry that has the demand's MAC, and had it first. A pool's reservation gives way to the machine's own claim. */
  private rivalForMac(demand: Demand, current: Address | undefined): Line | undefined {
    const { mac, owner, role } = demand;
    const isAwaited = ({ entry }: Line) => entry.owner !== owner && macKeptUntil(entry) > this.situation.now;
    const awaited = mac !== undefined && role === "claim" ? this.draft.withMac(mac).filter(isAwaited) : [];
    const others = [...this.heldWithMac(demand), ...awaited];
    const rival = oldest(role === "claim" ? others.filter(({ entry }) => !isPoolOwned(entry.owner)) : others);
    if (!rival || current === undefined) return rival;
    const entry = this.draft.at(current);
    const hadIt = entry?.owner === owner && entry.mac === mac && (isHeld(entry) || entry.ownerMissing);
    return hadIt && precedes({ address: current, since: entry.since }, rank(rival)) ? undefined : rival;
  }

  private yieldMac(demand: Demand, current: Address | undefined, rival: Line): Outcome {
    const problem = refuse.macInUse(demand.mac ?? "", rival);
    const entry = current === undefined ? undefined : this.draft.at(current);
    if (current === undefined || entry?.owner !== demand.owner) return { problem };
    if (!isHeld(entry) && demand.bound !== current) return { problem };
    // The owner keeps its address, unserved, until it has a MAC of its own.
    if (entry.mac === demand.mac) this.relyOn(rival.address);
    this.hold({ ...demand, mac: undefined }, current, undefined);
    return { address: current, problem };
  }

  /** Why a demand may not have the address that it names. */
  private whyNot(demand: Demand, address: Address, reservation: Reservation | undefined): Problem | undefined {
    const { pools } = this.situation;
    if (pools.length === 0) return refuse.noPool(demand.network);
    const pool = poolAt(pools, address);
    if (!pool) return refuse.offSubnet(address, pools);
    const entry = this.draft.at(address);
    if (entry?.owner === demand.owner && isHeld(entry)) return undefined;
    const closed = this.whyClosed(demand, pool);
    if (closed) return closed;
    if (reservation && reservation.address !== address)
      return refuse.reservedElsewhere(demand.mac ?? "", reservation.address);
    if (!this.isUnreservedFor(demand, pool, address)) return refuse.reserved(address, pool);
    if (pool.special.has(address) || (contains(pool.excluded, address) && !pool.reservations.has(address)))
      return refuse.excluded(address, pool);
    return entry && !this.isFreeFor(demand, address) ? refuse.taken({ address, entry }) : undefined;
  }

  /** Why a pool gives this demand no address that it does not have already. */
  private whyClosed(demand: Demand, pool: Pool): Problem | undefined {
    if (demand.paused) return refuse.paused;
    // The owner's entry may be in a missing block of any pool on the network.
    for (const [other, halt] of this.halts) {
      if (halt && (other === pool || halt.reason === "BlockMissing")) return refuse.halted(other, halt);
    }
    const { namespace } = parseOwner(demand.owner);
    return demand.role === "claim" && !this.situation.allows(pool, namespace)
      ? refuse.notAllowed(pool, namespace)
      : undefined;
  }

  private isUnreservedFor(demand: Demand, pool: Pool, address: Address): boolean {
    const reservation = pool.reservations.get(address);
    return !reservation || demand.role === "reservation" || isReservedFor(reservation, demand);
  }

  private isFreeFor(demand: Demand, address: Address): boolean {
    const { owner, mac, role } = demand;
    const entry = this.draft.at(address);
    if (!entry || entry.owner === owner || isReusable(entry, this.situation.now)) return true;
    // A pool holds a reserved address only until its claim comes, which is the same machine.
    if (isHeld(entry) && isPoolOwned(entry.owner) && this.reservationFor(demand)?.address === address) return true;
    if (mac === undefined || entry.mac !== mac) return false;
    // The lease that may still run is this very machine's.
    return isHeld(entry)
      ? isPoolOwned(entry.owner)
      : !entry.ownerMissing || role === "reservation" || isPoolOwned(entry.owner);
  }

  /** An address for a demand that names none: one that it or its MAC had before, else the next free one. */
  private findAddress(demand: Demand): Address | Problem {
    const { book, now } = this.situation;
    const pools = this.situation.pools.filter(({ key }) => demand.pool === undefined || demand.pool === key);
    const refusals = pools.map((pool) => this.whyClosed(demand, pool));
    const open = pools.filter((_, i) => !refusals[i]);

    const squattersOn = ({ key }: Pool) => this.situation.squatters?.get(key) ?? NO_SQUATTERS;
    const offers = (pool: Pool, address: Address) =>
      contains(pool.dynamic, address) && (squattersOn(pool).get(address) ?? demand.mac) === demand.mac;
    const usable = ({ address, entry }: Line) =>
      !isHeld(entry) && this.isFreeFor(demand, address) && open.some((pool) => offers(pool, address));
    const before =
      lastReleased(this.draft.ownedBy(demand.owner).filter(usable)) ??
      lastReleased(demand.mac ? this.draft.withMac(demand.mac).filter(usable) : []);
    if (before) return before.address;

    for (const pool of open) {
      const free = this.supplies.get(pool) ?? supplyAround(squattersOn(pool), pool, book, this.draft, now);
      this.supplies.set(pool, free);
      const { value } = free.next();
      if (value !== undefined) return value;
    }
    const squatted = open.find((pool) => withheld(pool, this.draft, squattersOn(pool), now).length > 0);
    if (squatted) return refuse.squatted(squatted);
    return open[0] ? refuse.exhausted(open[0]) : (refusals[0] ?? refuse.noPool(demand.network));
  }

  private hold(demand: Demand, address: Address, reservation: Reservation | undefined): Entry {
    const { owner } = demand;
    // A claim with no MAC of its own is served to the one that its reservation names.
    const mac = demand.mac ?? reservation?.mac;
    const { pools, now } = this.situation;
    const pool = poolAt(pools, address);
    const before = this.draft.at(address);
    const sameMachine = before && (before.owner === owner || (mac !== undefined && before.mac === mac));
    const unbroken = before?.owner === owner && before.mac === mac && (isHeld(before) || before.ownerMissing);
    const leased = pool && pool.spec.dhcp !== false && (mac !== undefined || demand.role === "server");
    const entry: Entry = {
      owner,
      pool: pool?.key ?? before?.pool ?? "",
      mac,
      hostname: reservation?.hostname ?? demand.hostname,
      boot: this.bootOf({ ...demand, mac }),
      // A tenant's claim must not be able to silence a machine that the administrator reserved for.
      paused: (demand.paused && mac !== undefined && !reservation) || undefined,
      since: unbroken ? before.since : new Date(now).toISOString(),
      longestLease: Math.max(leased ? pool.leaseTime : 0, sameMachine ? (before.longestLease ?? 0) : 0) || undefined,
    };
    if (!sameJson(entry, before)) this.draft.set(address, entry);
    return entry;
  }

  /** Only the administrator says what a reserved machine boots, even while the reservation cannot be honoured. */
  private bootOf({ mac, boot }: Demand): Boot | undefined {
    if (mac === undefined) return undefined;
    const reserving = this.situation.pools.find(({ reservationsByMac }) => reservationsByMac.has(mac));
    return reserving ? reserving.reservationsByMac.get(mac)?.boot : boot;
  }

  /** Puts an address's block among those to write, changed or not. */
  private relyOn(address: Address): void {
    if (this.draft.hasBlock(blockOf(address))) this.draft.open(blockOf(address));
  }
}
