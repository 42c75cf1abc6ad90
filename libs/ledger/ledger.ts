import { IPPool } from "#api/kinds";
import { type Demand, holderOf, type Outcome, parseOwner } from "#ipam/demand";
import type { Departure } from "#ipam/entry";
import { arrangePools } from "#ipam/network";
import { networkOf, type Pool } from "#ipam/pool";
import type { Squatters } from "#ipam/squatters";
import { type Kind, type KubeObject, keyOf, type Metadata, type Ref } from "#kube/object";
import { Keeper } from "./keeper.js";
import { poolDemands } from "./pool-demands.js";
import type { BlockStore } from "./store.js";

/** The ledger's ways to the world, which the simulation replaces. */
export interface Surroundings {
  storeFor(network: string): BlockStore;
  liveVersion(kind: Kind, ref: Ref, isHolder: Source["isHolder"]): Promise<string | undefined>;
  allows(pool: Pool, namespace: string): boolean;
  /** Asks for `pass(network)` to be called soon. */
  schedule(network: string): void;
  clock?: () => number;
}

interface Holder {
  version?: string;
  demands: Demand[];
  departure?: Departure;
  /** Picks the owners that have no demand, and whose entries are to be left as they are. */
  shelves?: (owner: string) => boolean;
  /** Those of them that have been found to have entries. */
  shelved?: Set<string>;
}

interface Source {
  kind: Kind;
  onOutcome(key: string): void;
  /** An object of the kind that fails this counts as gone. */
  isHolder(this: void, object: KubeObject): boolean;
}

const holderKey = ({ kind }: Kind, ref: Ref) => `${kind}/${keyOf(ref)}`;

/**
 * Every network's ledger. A feature declares what each of its objects asks for, and is told when an outcome
 * is safely written. It then shows that in the object's status, by compare-and-swap on the declared version.
 */
export class Ledger {
  readonly keepers = new Map<string, Keeper>();
  private readonly holders = new Map<string, Holder>();
  private readonly sources = new Map<string, Source>();
  private readonly poolObjects = new Map<string, Map<string, IPPool>>();
  private readonly poolListeners: ((key: string, keeper: Keeper) => void)[] = [];

  constructor(private readonly surroundings: Surroundings) {
    this.track(IPPool, () => {});
  }

  /** Takes charge of the entries of a kind. Declare all its objects in the same tick. */
  track(kind: Kind, onOutcome: (key: string) => void, isHolder: Source["isHolder"] = () => true): void {
    this.sources.set(kind.kind, { kind, onOutcome, isHolder });
    for (const network of this.keepers.keys()) this.touch(network).reviewAll();
  }

  /** All that one object asks for. Each owner must begin with `Kind/namespace/name/`. True if an outcome will follow. */
  declare(kind: Kind, metadata: Metadata, demands: Demand[], shelves?: Holder["shelves"]): boolean {
    const holder = holderKey(kind, metadata);
    const before = this.holders.get(holder)?.demands;
    this.unshelve(holder, "deleted");
    const kept = before && new Set(demands.map(({ network, owner }) => `${network} ${owner}`));
    for (const { network, owner } of before ?? []) {
      if (!kept?.has(`${network} ${owner}`)) this.touch(network).withdraw(owner, "deleted");
    }
    this.holders.set(holder, { version: metadata.resourceVersion, demands, shelves });
    const changed = demands.filter((demand) => this.keeperOf(demand.network).declare(demand));
    for (const { network } of changed) this.surroundings.schedule(network);
    return changed.length > 0;
  }

  /** The object cannot say yet which network it means. Whatever `owner` holds stays as it is. */
  shelve(kind: Kind, metadata: Metadata, owner: string): void {
    this.declare(kind, metadata, [], (other) => other === owner);
  }

  /** Says what the deletion of this version of an object, which is about to come, will mean. */
  expectDeparture(kind: Kind, ref: Ref, departure: Departure): void {
    const holder = this.holders.get(holderKey(kind, ref));
    if (holder) holder.departure = departure;
  }

  /** The object was deleted. */
  retract(kind: Kind, ref: Ref, how: Departure = "deleted"): void {
    const holder = holderKey(kind, ref);
    const { demands = [], departure = how } = this.holders.get(holder) ?? {};
    this.unshelve(holder, departure);
    for (const { network, owner } of demands) this.touch(network).withdraw(owner, departure);
    this.holders.delete(holder);
  }

  outcomeOf({ network, owner }: Pick<Demand, "network" | "owner">): Outcome | undefined {
    return this.keepers.get(network)?.outcomeOf(owner);
  }

  hasPool(network: string): boolean {
    return this.poolObjects.has(network);
  }

  /** A pool as the ledger reads it, with its network's keeper. */
  find(object: IPPool): { pool: Pool; keeper: Keeper } | undefined {
    const keeper = this.keepers.get(networkOf(object));
    const pool = keeper?.pools.find(({ key }) => key === keyOf(object.metadata));
    return keeper && pool && { pool, keeper };
  }

  /** Calls `listener` with each pool's key after every pass over its network. */
  onPoolReviewed(listener: (key: string, keeper: Keeper) => void): void {
    this.poolListeners.push(listener);
  }

  poolChanged(key: string, now: IPPool | undefined, before: IPPool | undefined): void {
    const object = (now ?? before) as IPPool;
    const network = networkOf(object);
    const objects = this.poolObjects.get(network) ?? new Map<string, IPPool>();
    if (now) objects.set(key, now);
    else objects.delete(key);
    if (objects.size > 0) this.poolObjects.set(network, objects);
    else this.poolObjects.delete(network);

    const pools = arrangePools([...objects.values()]);
    this.touch(network).setPools(pools);
    const pool = pools.find((candidate) => candidate.key === key);
    if (pool) this.declare(IPPool, object.metadata, poolDemands(pool, object));
    else this.retract(IPPool, object.metadata);
  }

  /** The addresses that agents find in use on a pool's segment, for the allocator to step around. */
  setSquatters(network: string, pool: string, squatters: Squatters): void {
    const before = this.keepers.get(network)?.squatters.get(pool);
    const same = (before?.size ?? 0) === squatters.size && [...squatters].every(([at, mac]) => before?.get(at) === mac);
    if (same) return;
    const keeper = this.touch(network);
    keeper.squatters.set(pool, squatters);
    keeper.reviewDependents();
  }

  /** A network's keeper, with a pass scheduled to take up whatever the caller tells it. */
  touch(network: string): Keeper {
    this.surroundings.schedule(network);
    return this.keeperOf(network);
  }

  async pass(network: string): Promise<{ requeueAfterMs?: number }> {
    const keeper = this.keepers.get(network);
    if (!keeper) return {};
    try {
      return await keeper.pass();
    } finally {
      if (keeper.isEmpty) this.keepers.delete(network);
      for (const listener of this.poolListeners) for (const { key } of keeper.pools) listener(key, keeper);
    }
  }

  private unshelve(holder: string, departure: Departure): void {
    for (const owner of this.holders.get(holder)?.shelved ?? []) {
      for (const [network, { replica }] of this.keepers)
        if (replica.book.ownedBy(owner).length > 0) this.touch(network).withdraw(owner, departure);
    }
  }

  /** Notes each owner that it spares, to be looked at again when its holder changes. */
  private spares(owner: string): boolean {
    const holder = this.holders.get(holderOf(owner));
    if (!holder?.shelves?.(owner)) return false;
    (holder.shelved ??= new Set()).add(owner);
    return true;
  }

  private keeperOf(network: string): Keeper {
    const known = this.keepers.get(network);
    if (known) return known;
    const { surroundings, sources } = this;
    const keeper = new Keeper(
      network,
      surroundings.storeFor(network),
      {
        tracks: (owner) => sources.has(parseOwner(owner).kind) && !this.spares(owner),
        cachedVersion: (holder) => this.holders.get(holder)?.version,
        liveVersion: (holder) => {
          const { kind, ...ref } = parseOwner(holder);
          const source = sources.get(kind) as Source;
          return surroundings.liveVersion(source.kind, ref, source.isHolder);
        },
        allows: (pool, namespace) => surroundings.allows(pool, namespace),
        onOutcome: (owner) => {
          const { kind, ...ref } = parseOwner(owner);
          sources.get(kind)?.onOutcome(keyOf(ref));
        },
      },
      surroundings.clock,
    );
    this.keepers.set(network, keeper);
    return keeper;
  }
}
