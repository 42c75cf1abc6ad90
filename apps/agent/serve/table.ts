import type { Mac } from "#dhcp/mac";
import type { Address } from "#ipam/address";
import { precedes } from "#ipam/entry";
import type { Binding, Block } from "./block.js";

/** Who holds what, on all of this node's networks. A change costs one block, and a lookup one hash. */
export class Table {
  readonly blocks = new Map<string, Block>();
  /** The first of each MAC's bindings, which are chained from oldest to newest. */
  private readonly macs = new Map<Mac, Binding>();

  get size(): number {
    return this.macs.size;
  }

  put(block: Block): void {
    const before = this.blocks.get(block.key);
    this.blocks.set(block.key, block);
    // In this order a MAC that stays is never deleted from the map, which would make it rehash as a whole.
    for (const binding of block.bindings) this.link(binding);
    for (const binding of before?.bindings ?? []) this.unlink(binding);
  }

  remove(key: string): void {
    for (const binding of this.blocks.get(key)?.bindings ?? []) this.unlink(binding);
    this.blocks.delete(key);
  }

  has(mac: Mac): boolean {
    return this.macs.has(mac);
  }

  /** The binding to answer `mac` from, of those that `segment` has a pool for. */
  find(mac: Mac, segment: { poolOf(binding: Binding): unknown }): Binding | undefined {
    const first = this.macs.get(mac);
    for (let binding = first; binding; binding = binding.next) {
      if (binding.served && segment.poolOf(binding) && !isOutranked(binding, first)) return binding;
    }
    return undefined;
  }

  /** Whether some MAC holds `address`, served or not. */
  isHeld(blockKey: string, address: Address): boolean {
    return this.blocks.get(blockKey)?.bindings.some((binding) => binding.address === address) ?? false;
  }

  private link(binding: Binding): void {
    let before: Binding | undefined;
    let after = this.macs.get(binding.mac);
    for (; after && comesFirst(after, binding); after = after.next) before = after;
    binding.next = after;
    if (before) before.next = binding;
    else this.macs.set(binding.mac, binding);
  }

  private unlink(binding: Binding): void {
    let before: Binding | undefined;
    for (let at = this.macs.get(binding.mac); at && at !== binding; at = at.next) before = at;
    if (before) before.next = binding.next;
    else if (binding.next) this.macs.set(binding.mac, binding.next);
    else this.macs.delete(binding.mac);
    binding.next = undefined;
  }
}

/** Two networks can have one address, and every agent must still find the same order. */
export function comesFirst(a: Binding, b: Binding): boolean {
  return precedes(a, b) || (!precedes(b, a) && a.block.network < b.block.network);
}

/** One MAC has one address on a network: the oldest. */
function isOutranked(binding: Binding, first: Binding | undefined): boolean {
  for (let older = first; older && older !== binding; older = older.next) {
    if (older.block.network === binding.block.network) return true;
  }
  return false;
}
