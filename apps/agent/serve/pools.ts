import type { ServedPool } from "#api/kinds";
import { Subnet } from "#dhcp/subnet";
import { type Address, BLOCK_SIZE, toAddress } from "#ipam/address";
import { overlaps } from "#ipam/ranges";
import type { Segment } from "#link/plan";
import { type Binding, type Block, blockKey } from "./block.js";
import { comesFirst } from "./table.js";

export interface Pool {
  name: string;
  network: string;
  role: ServedPool["role"];
  subnet: Subnet;
  /** The key of the block that `serverIP` is in. */
  serverBlock: string;
  router: Address | undefined;
  /** Pools of other networks on the segment whose subnets overlap this one's. Nearly always none. */
  rivals: Pool[];
}

/** The pools on one segment. */
export class SegmentPools {
  readonly all: Pool[] = [];
  private readonly servers = new Map<Address, Pool>();
  private readonly byBlock = new WeakMap<Block, Pool[]>();

  constructor(readonly segment: Segment) {}

  add(served: ServedPool): void {
    const { name, network, role } = served;
    const subnet = new Subnet(served);
    const rivals = this.all.filter((other) => other.network !== network && overlaps(other.subnet.range, subnet.range));
    const router = served.router === undefined ? undefined : toAddress(served.router);
    const pool = { name, network, role, subnet, serverBlock: blockKey(network, subnet.serverIP), router, rivals };
    for (const rival of rivals) rival.rivals.push(pool);
    this.all.push(pool);
    if (!this.servers.has(subnet.serverIP)) this.servers.set(subnet.serverIP, pool);
  }

  servedFrom(serverIP: Address): Pool | undefined {
    return this.servers.get(serverIP);
  }

  /** The cost does not follow the number of pools: those that a block touches are found once. */
  poolOf({ block, address }: Binding): Pool | undefined {
    for (const pool of this.byBlock.get(block) ?? this.index(block)) if (pool.subnet.contains(address)) return pool;
    return undefined;
  }

  private index(block: Block): Pool[] {
    const range = { first: block.base, last: block.base + BLOCK_SIZE - 1 };
    const pools = this.all.filter(({ network, subnet }) => network === block.network && overlaps(subnet.range, range));
    this.byBlock.set(block, pools);
    return pools;
  }
}

/** Whether another network on the segment had this address first, or has its router or server there. */
export function isTakenByRival(binding: Binding, { rivals }: Pool, blocks: Map<string, Block>): boolean {
  const { address } = binding;
  return rivals.some(({ network, subnet, router }) => {
    if (address === router || address === subnet.serverIP) return true;
    const other = blocks.get(blockKey(network, address))?.bindings.find((held) => held.address === address);
    return other !== undefined && other.mac !== binding.mac && comesFirst(other, binding);
  });
}

/** Keyed by segment, in the order of the keys. A pool that cannot be encoded is left out, and harms no other. */
export function bySegment(
  pools: ServedPool[],
  onError: (pool: ServedPool, error: unknown) => void,
): Map<string, SegmentPools> {
  const segments = new Map<string, SegmentPools>();
  for (const pool of pools) {
    const key = `${pool.interface}/${pool.vlan ?? 0}`;
    const group = segments.get(key) ?? new SegmentPools({ interface: pool.interface, vlan: pool.vlan || undefined });
    segments.set(key, group);
    try {
      group.add(pool);
    } catch (error) {
      onError(pool, error);
    }
  }
  return new Map([...segments].sort(([a], [b]) => (a < b ? -1 : 1)));
}
