import type { IPPool } from "#api/kinds";
import { findCondition } from "#kube/conditions";
import { type Address, formatAddress } from "./address.js";
import type { Book } from "./book.js";
import { type Pool, type Problem, parsePool } from "./pool.js";
import { overlaps, within } from "./ranges.js";

/** Lower comes first. Of two pools that overlap, the one that was working goes on working. */
function seniority(pool: IPPool): number {
  const ready = findCondition(pool, "Ready");
  if (!ready) return 2;
  if (ready.reason === "Overlap") return 3;
  return ready.observedGeneration === pool.metadata.generation ? 0 : 1;
}

/** A change to one pool has all of its network's arranged again, but need not have them all parsed again. */
const parsedPools = new WeakMap<IPPool, Pool>();

function parsed(object: IPPool): Pool {
  const pool = parsedPools.get(object) ?? parsePool(object);
  parsedPools.set(object, pool);
  return pool;
}

/** The pools of one network in the order that they are drawn from, those that overlap a senior one marked invalid. */
export function arrangePools(objects: IPPool[]): Pool[] {
  const age = ({ metadata }: IPPool) => `${metadata.creationTimestamp} ${metadata.namespace}/${metadata.name}`;
  const pools: Pool[] = [];
  for (const object of objects.toSorted((a, b) => seniority(a) - seniority(b) || (age(a) < age(b) ? -1 : 1))) {
    const pool = { ...parsed(object) };
    const senior = pools.find((other) => other.invalid?.reason !== "Overlap" && overlaps(other.subnet, pool.subnet));
    if (senior) {
      pool.invalid = {
        reason: "Overlap",
        message: `spec.ipv4Config.cidr: ${pool.subnet.cidr} overlaps ${senior.subnet.cidr} of pool ${senior.key} on the same network. Delete one; a pool can have several ranges.`,
      };
    }
    pools.push(pool);
  }
  return pools.sort((a, b) => Number(!!a.invalid) - Number(!!b.invalid) || a.subnet.first - b.subnet.first);
}

export const poolAt = (pools: Pool[], address: Address): Pool | undefined =>
  pools.find(({ subnet }) => within(subnet, address));

export const missingBlocks = (pool: Pool, book: Book): Address[] =>
  pool.listedBlocks.filter((base) => !book.hasBlock(base));

/** Why a pool gives out no new address, if that is so. */
export function haltOf(pool: Pool, book: Book): Problem | undefined {
  if (pool.invalid) return pool.invalid;
  const [missing, ...more] = missingBlocks(pool, book);
  if (missing !== undefined) {
    const which = `${formatAddress(missing)}/24${more.length > 0 ? ` and ${more.length} more` : ""}`;
    return {
      reason: "BlockMissing",
      message: `The ledger lacks the IPBlock for ${which}, so machines with an address there go unanswered and no new address is safe to give. Finish the restore, or run \`berth repair ${pool.key}\`.`,
    };
  }
  if (pool.spec.paused)
    return {
      reason: "Paused",
      message: "spec.paused is set: no allocation and no DHCP. Holders keep their addresses.",
    };
  return undefined;
}
