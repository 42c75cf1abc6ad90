import type { Entry } from "#api/kinds";
import { blockOf } from "#ipam/address";
import { Allocator, UNDECIDED } from "#ipam/allocator";
import { type Demand, holderOf, isPoolOwned, type Outcome } from "#ipam/demand";
import { type Departure, isHeld } from "#ipam/entry";
import type { Pool } from "#ipam/pool";
import { unwritable } from "#ipam/refusals";
import type { Squatters } from "#ipam/squatters";
import { nextReuse } from "#ipam/supply";
import { ApiError } from "#kube/errors";
import { sameJson } from "#kube/same";
import { Replica, type WriteFailure } from "./replica.js";
import type { BlockStore } from "./store.js";

/** What a keeper needs to know of the objects that ask for addresses. */
export interface Holders {
  /** Whether this process follows the owner's kind. If not, its entries are left alone. */
  tracks(owner: string): boolean;
  /** The resourceVersion that the holder's demands came from. */
  cachedVersion(holder: string): string | undefined;
  /** The same, by a live read. Undefined if there is no such object. */
  liveVersion(holder: string): Promise<string | undefined>;
  allows(pool: Pool, namespace: string): boolean;
  onOutcome(owner: string): void;
}

/** Live reads in one pass. More wait for the next, so that a mass deletion does not hold up new claims. */
const MAX_CONFIRMATIONS = 128;
const RETRY_MS = 250;

/** Those with an address on record go first, so that nobody is given it; then those that name one. */
function byPriority(a: Demand, b: Demand): number {
  const tier = ({ bound, address, role }: Demand) =>
    bound !== undefined ? 0 : address !== undefined ? 1 : role === "server" ? 2 : 3;
  return tier(a) - tier(b) || (a.created < b.created ? -1 : a.created > b.created ? 1 : 0);
}

/** Keeps one network's ledger in step with its demands. Each pass takes all that changed since the last. */
export class Keeper {
  pools: Pool[] = [];
  readonly replica: Replica;
  /** The kinds of claim that have been seen to have an entry. */
  readonly holderKinds = new Set<string>();
  /** By pool. */
  readonly squatters = new Map<string, Squatters>();
  private readonly demands = new Map<string, Demand>();
  private readonly outcomes = new Map<string, Outcome>();
  private readonly departures = new Map<string, Departure>();
  private dirty = new Set<string>();
  /** Owners whose outcome hangs on other owners' entries, and so is decided again when any entry changes. */
  private readonly dependent = new Set<string>();
  private dependentsDueAt = Infinity;

  constructor(
    readonly network: string,
    store: BlockStore,
    private readonly holders: Holders,
    private readonly clock: () => number = Date.now,
  ) {
    this.replica = new Replica(network, store, (entry) => this.entryChanged(entry));
  }

  get isEmpty(): boolean {
    return this.pools.length + this.demands.size + this.dirty.size === 0 && this.replica.isEmpty;
  }

  /** Whether the book has been filled from the watch, so that it can be reported on. */
  isCaughtUp = false;

  demandOf(owner: string): Demand | undefined {
    return this.demands.get(owner);
  }

  /** Undefined until the owner's present demand has been decided and written. */
  outcomeOf(owner: string): Outcome | undefined {
    return this.outcomes.get(owner);
  }

  /** Returns whether anything changed. */
  declare(demand: Demand): boolean {
    const { owner } = demand;
    if (sameJson(this.demands.get(owner), demand)) return false;
    this.demands.set(owner, demand);
    this.outcomes.delete(owner);
    this.departures.delete(owner);
    this.dirty.add(owner);
    return true;
  }

  withdraw(owner: string, departure: Departure): void {
    this.demands.delete(owner);
    this.outcomes.delete(owner);
    this.dependent.delete(owner);
    this.departures.set(owner, departure);
    this.dirty.add(owner);
  }

  setPools(pools: Pool[]): void {
    const specs = (list: Pool[]) => list.map(({ key, spec, invalid }) => ({ key, spec, invalid }));
    const edited = !sameJson(specs(this.pools), specs(pools));
    const unlisted = this.pools.some(({ listedBlocks }, i) =>
      listedBlocks.some((base) => !this.replica.book.hasBlock(base) && !pools[i]?.listedBlocks.includes(base)),
    );
    for (const { key } of this.pools) if (!pools.some((pool) => pool.key === key)) this.squatters.delete(key);
    this.pools = pools;
    for (const { listedBlocks } of pools) for (const base of listedBlocks) this.replica.expect(base);
    if (edited || unlisted) this.reviewAll();
    else this.reviewDependents();
  }

  reviewAll(): void {
    for (const owner of this.demands.keys()) this.dirty.add(owner);
    for (const block of this.replica.book.blocks.values())
      for (const entry of block.values()) if (isHeld(entry)) this.dirty.add(entry.owner);
  }

  reviewDependents(): void {
    this.dependentsDueAt = 0;
  }

  /** Never run two at once. Throws if a write failed; otherwise says when to run again, if nothing else changes. */
  async pass(): Promise<{ requeueAfterMs?: number }> {
    await this.replica.catchUp();
    this.isCaughtUp = true;
    if (this.clock() >= this.dependentsDueAt) {
      this.dependentsDueAt = Infinity;
      for (const owner of this.dependent) this.dirty.add(owner);
    }
    const owners = this.dirty;
    this.dirty = new Set();

    const { live, complete } = await this.confirm(owners);
    const now = this.clock();
    const { allocator, decided, unsettled } = this.decide(owners, live, now);
    for (const base of this.replica.unlabelled) allocator.draft.open(base);
    const failures = await this.replica.commit(allocator.draft);

    if (failures.length > 0) {
      for (const owner of owners) this.dirty.add(owner);
      this.publishDespite(failures, decided);
      throw (failures.find(({ stale }) => !stale) ?? failures[0])?.error;
    }
    for (const [demand, outcome] of decided) this.publish(demand, outcome);
    for (const owner of owners)
      if (!this.demands.has(owner) && !unsettled.has(owner) && !this.dirty.has(owner)) this.departures.delete(owner);
    if (this.dependent.size > 0 && this.dependentsDueAt === Infinity) {
      this.dependentsDueAt = Math.min(...this.pools.map((pool) => nextReuse(this.replica.book, pool, now)));
    }

    const more = this.dirty.size > 0 || !complete;
    for (const owner of unsettled) this.dirty.add(owner);
    if (more) return { requeueAfterMs: 0 };
    const wait = Math.min(
      unsettled.size > 0 ? RETRY_MS : Infinity,
      this.dependent.size > 0 ? this.dependentsDueAt - this.clock() : Infinity,
    );
    return wait === Infinity ? {} : { requeueAfterMs: Math.max(wait, 0) };
  }

  /** Nothing is released on the word of a cache: reads the holders of the entries that would be. */
  private async confirm(owners: Set<string>) {
    const suspects = new Set<string>();
    for (const owner of owners) if (this.holdsTooMuch(owner)) suspects.add(holderOf(owner));
    const live = new Map<string, string | undefined>();
    const reads = [...suspects]
      .slice(0, MAX_CONFIRMATIONS)
      .map(async (holder) => live.set(holder, await this.holders.liveVersion(holder)));
    // A read that fails leaves its holder unconfirmed, and holds up nobody else.
    await Promise.allSettled(reads);
    const progress = [...live].some(([holder, version]) => version === this.holders.cachedVersion(holder));
    return { live, complete: suspects.size <= MAX_CONFIRMATIONS || !progress };
  }

  private holdsTooMuch(owner: string): boolean {
    const held = this.replica.book.ownedBy(owner).filter(({ entry }) => isHeld(entry));
    const demand = this.demands.get(owner);
    if (!demand) return held.length > 0 && this.holders.tracks(owner);
    return held.some(({ address }) => address !== demand.bound) && (held.length > 1 || this.dependent.has(owner));
  }

  private decide(owners: Set<string>, live: Map<string, string | undefined>, now: number) {
    const { holders, demands } = this;
    const confirmed = (owner: string) =>
      live.has(holderOf(owner)) && live.get(holderOf(owner)) === holders.cachedVersion(holderOf(owner));
    const allocator = new Allocator({
      pools: this.pools,
      book: this.replica.book,
      now,
      squatters: this.squatters,
      allows: (pool, namespace) => holders.allows(pool, namespace),
      inDoubt: (owner) => !demands.has(owner) && holders.tracks(owner),
    });
    const unsettled = new Set<string>();

    for (const owner of owners) {
      if (demands.has(owner) || !this.holdsTooMuch(owner)) continue;
      // A holder that still exists has dropped this part of itself, which is as good as seeing it go.
      const departure = this.departures.get(owner) ?? (live.get(holderOf(owner)) ? "deleted" : "unseen");
      if (confirmed(owner)) allocator.release(owner, departure);
      else unsettled.add(owner);
    }

    const decided = new Map<Demand, Outcome>();
    for (const demand of [...owners].flatMap((owner) => demands.get(owner) ?? []).sort(byPriority)) {
      const { owner } = demand;
      const outcome = allocator.decide(demand, this.outcomes.get(owner)?.address);
      if (outcome === UNDECIDED) {
        unsettled.add(owner);
        continue;
      }
      decided.set(demand, outcome);
      // A spare entry goes only once the status has named the winner.
      const spare = allocator.draft
        .ownedBy(owner)
        .some(({ address, entry }) => isHeld(entry) && address !== outcome.address);
      if (!spare || outcome.address !== demand.bound) continue;
      if (confirmed(owner)) allocator.release(owner, "deleted", outcome.address);
      else unsettled.add(owner);
    }
    return { allocator, decided, unsettled };
  }

  /** A block that the server refuses for good must not keep the owners in other blocks waiting. */
  private publishDespite(failures: WriteFailure[], decided: Map<Demand, Outcome>): void {
    const refused = ({ error, stale }: WriteFailure) =>
      !stale && error instanceof ApiError && [403, 404, 413, 422].includes(error.code);
    if (!failures.every(refused)) return;
    const causes = new Map(failures.map(({ base, error }) => [base, (error as ApiError).message]));
    for (const [demand, outcome] of decided) {
      const cause = [outcome.address, demand.bound]
        .map((address) => address !== undefined && causes.get(blockOf(address)))
        .find(Boolean);
      if (!cause) this.publish(demand, outcome);
      else if (outcome.address !== demand.bound)
        this.publish(demand, { address: demand.bound, problem: unwritable(cause) });
    }
  }

  private publish(demand: Demand, outcome: Outcome): void {
    const { owner } = demand;
    if (this.demands.get(owner) !== demand) return;
    const holds = outcome.address !== undefined && this.replica.book.at(outcome.address)?.owner === owner;
    if (holds && !outcome.problem) this.dependent.delete(owner);
    else this.dependent.add(owner);
    if (sameJson(this.outcomes.get(owner), outcome)) return;
    this.outcomes.set(owner, outcome);
    this.holders.onOutcome(owner);
  }

  private entryChanged(entry: Entry | undefined): void {
    this.reviewDependents();
    if (!entry) return;
    this.dirty.add(entry.owner);
    if (!isPoolOwned(entry.owner)) this.holderKinds.add(entry.owner.slice(0, entry.owner.indexOf("/")));
    if (entry.mac) for (const other of this.replica.book.withMac(entry.mac)) this.dirty.add(other.entry.owner);
  }
}
