import { type VirtualMachineNetworkConfig as Claim, IPPool } from "#api/kinds";
import { formatAddress } from "#ipam/address";
import type { Demand } from "#ipam/demand";
import { networkOf } from "#ipam/pool";
import type { Client } from "#kube/client";
import { keyOf, parseKey, type Ref } from "#kube/object";
import { claimedNics } from "#ledger/claim-demands";
import { ClaimWriter, forEach, isRefusal, Refusal } from "../writer.js";
import { isImported, merged, namedAsIn, pinnedNics, pruned } from "./claims.js";
import { type Holdings, readHoldings, type Warn } from "./holdings.js";
import type { HarvesterPool } from "./kinds.js";
import { copyPool, indexRequests, isStaged, rivalOf, staged, withReservations } from "./pools.js";
import { isSeen, settle } from "./settle.js";
import type { Survey } from "./survey.js";

/** What a claim shows until the controller has seen its pool in service. */
const WAITING = new Set(["NoPool", "PoolPaused"]);

export interface PoolResult {
  pool: string;
  state: "Staged" | "Active" | "AlreadyActive" | "Paused" | "Failed";
  addresses?: number;
  reserved?: number;
}

/**
 * One import. Claims go first, then pools, paused; a pool is unpaused only once the controller has seen every claim.
 * So wherever it stops, no pool allocates without knowing all the addresses in use.
 */
export class Migration {
  readonly results = new Map<string, PoolResult>();
  readonly writer: ClaimWriter;
  /** The pools that are not in service yet, as they will be. */
  private readonly copies = new Map<string, IPPool>();
  private readonly networks: Map<string, Holdings>;

  constructor(
    private readonly client: Client,
    private readonly found: Survey,
    private readonly log: { warn: Warn; error: Warn },
  ) {
    this.writer = new ClaimWriter(client, (ref, message) => log.error(`claim ${keyOf(ref)}`, message));
    const sources = found.sourcePools.filter((source) => this.admit(source));
    this.networks = readHoldings(sources, found.sourceClaims, log.warn);
    for (const pool of found.pools.filter(isStaged)) {
      const key = keyOf(pool.metadata);
      if (!this.results.has(key) && !this.copies.has(key))
        log.warn(`pool ${key}`, "Harvester no longer has it, so berth's copy stays paused; delete it");
    }
  }

  private admit(source: HarvesterPool): boolean {
    const key = keyOf(source.metadata);
    const existing = this.found.pools.find(({ metadata }) => keyOf(metadata) === key);
    if (existing && isImported(existing) && !isStaged(existing)) {
      this.results.set(key, { pool: key, state: "AlreadyActive" });
      return false;
    }
    try {
      if (source.metadata.deletionTimestamp) throw new Refusal("it is being deleted");
      const copy = copyPool(source);
      const rival = rivalOf(copy, this.found.pools);
      if (rival)
        throw new Refusal(
          `berth's pool ${keyOf(rival.metadata)} has its name or network, and was not imported; delete that pool and its IPBlocks first`,
        );
      this.copies.set(key, copy);
    } catch (error) {
      this.fail(key, error);
    }
    return this.copies.has(key);
  }

  private fail(key: string, error: unknown): void {
    if (!isRefusal(error)) throw error;
    this.copies.delete(key);
    this.results.set(key, { pool: key, state: "Failed" });
    this.log.error(`pool ${key}`, error.message);
  }

  async copyClaims(): Promise<void> {
    const { found, networks, log } = this;
    const pooled = new Set(found.pools.map(networkOf));
    const wanted = new Map<string, (existing?: Claim) => Claim>();
    for (const source of found.sourceClaims) {
      const key = keyOf(source.metadata);
      if (source.metadata.deletionTimestamp) continue;
      const nics = pinnedNics(source, networks, pooled, log.warn);
      if (nics.length === 0) continue;
      const machine = found.machine(key);
      const named = machine && namedAsIn(machine, nics);
      if (machine && !named)
        log.warn(`claim ${key}`, "its VM has other NICs or static addresses, so it is not kept in step with the VM");
      wanted.set(key, (existing) => merged({ source, nics: named ?? nics, managed: !!named }, existing, networks));
    }

    // First, since Harvester may have given their addresses to others.
    const stale = [...found.claims].filter(([key, claim]) => isImported(claim) && !wanted.has(key));
    await forEach("Removing claims that Harvester dropped", stale, ([, { metadata }]) =>
      this.write(metadata, (existing) => existing && pruned(existing, networks)),
    );
    await forEach("Copying claims", [...wanted], ([key, decide]) => this.write(parseKey(key), decide));
  }

  private async write(ref: Ref, decide: (existing?: Claim) => Claim | undefined): Promise<void> {
    const { claims } = this.found;
    const claim = await this.writer.write(ref, claims.get(keyOf(ref)), decide);
    if (claim) claims.set(keyOf(ref), claim);
    else claims.delete(keyOf(ref));
  }

  async stagePools(): Promise<void> {
    const requests = indexRequests(this.found.claims.values());
    await forEach("Copying pools", [...this.copies], async ([key, copy]) => {
      const holdings = this.networks.get(networkOf(copy)) as Holdings;
      const pool = withReservations(copy, holdings, requests);
      this.copies.set(key, pool);
      const reserved = pool.spec.ipv4Config.reservations?.length ?? 0;
      this.results.set(key, { pool: key, state: "Staged", addresses: holdings.macAt.size, reserved });
      await this.applyPool(key, staged(pool));
    });
  }

  private async applyPool(key: string, pool: IPPool): Promise<void> {
    await this.client.apply(IPPool, pool, { manager: "berth-import" }).catch((error) => this.fail(key, error));
  }

  /** Holds back each pool with a claim that the controller has yet to see: it could give that address away. */
  async awaitController(patienceMs: number): Promise<void> {
    const nicsOf = demandsOn(this.copies.values());
    const isReady = (claim: Claim) => isSeen(claim) || nicsOf(claim).length === 0;
    const claims = await settle(this.client, "Waiting for the controller", isReady, patienceMs);
    const unseen = claims.filter((claim) => !isReady(claim)).flatMap((claim) => nicsOf(claim));
    const behind = new Set(unseen.map(({ network }) => network));
    for (const [key, pool] of this.copies) {
      if (!behind.has(networkOf(pool))) continue;
      this.copies.delete(key);
      this.log.error(
        `pool ${key}`,
        "it stays paused, as berth's controller has not seen its claims; start that, and repeat",
      );
    }
  }

  async activatePools(): Promise<void> {
    await forEach("Activating pools", [...this.copies], async ([key, pool]) => {
      this.results.set(key, { ...this.results.get(key), pool: key, state: pool.spec.paused ? "Paused" : "Active" });
      await this.applyPool(key, pool);
      if (!pool.spec.paused) return;
      this.copies.delete(key);
      this.log.warn(`pool ${key}`, "it is paused in Harvester, and so in berth; remove spec.paused to serve it");
    });
  }

  /** Names each NIC that did not get the address that it had. */
  async verify(patienceMs: number): Promise<void> {
    const nicsOf = demandsOn(this.copies.values());
    const unmet = (claim: Claim) =>
      nicsOf(claim).filter(({ address, bound }) => address !== undefined && address !== bound);
    const statusOf = ({ status }: Claim, nic: Demand) =>
      status?.networkConfigs?.find(
        ({ networkName, macAddress }) => networkName === nic.network && macAddress === nic.mac,
      );
    const isDecided = (claim: Claim) =>
      unmet(claim).every((nic) => !WAITING.has(statusOf(claim, nic)?.reason ?? "NoPool"));
    for (const claim of await settle(this.client, "Checking addresses", isDecided, patienceMs)) {
      for (const nic of unmet(claim)) {
        const cause = statusOf(claim, nic)?.message ?? "The controller has not answered.";
        this.log.error(
          `claim ${keyOf(claim.metadata)}`,
          `it does not have ${formatAddress(nic.address ?? 0)}. ${cause}`,
        );
      }
    }
  }
}

/** Gives what a claim asks of these pools. */
function demandsOn(pools: Iterable<IPPool>): (claim: Claim) => Demand[] {
  const networks = new Set([...pools].map(networkOf));
  return (claim) =>
    claimedNics(claim).flatMap(({ demand }) =>
      demand && !demand.paused && networks.has(demand.network) ? demand : [],
    );
}
