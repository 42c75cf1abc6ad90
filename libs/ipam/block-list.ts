import type { IPPool } from "#api/kinds";
import { BLOCKS_ANNOTATION } from "#api/names";
import { type Address, BLOCK_SIZE, blockOf } from "./address.js";
import { formatRange, parseRange, sizeOf, union } from "./ranges.js";

/** Sixteen million addresses, in use. Only an edit by hand can list more. */
const MAX_BLOCKS = 65_536;

/**
 * The blocks that a pool's annotation lists, by first address. Each pool lists all of its network's, since a claim's
 * entry may be in any of them. Throws if the annotation has been edited into nonsense.
 */
export function listedBlocks({ metadata }: IPPool, network: string): Address[] {
  const text = metadata.annotations?.[BLOCKS_ANNOTATION]?.trim();
  if (!text) return [];
  const [listedFor, list] = text.split(":");
  if (list === undefined) throw new Error("no network");
  // A pool copied from another network's brings that one's list along.
  if (listedFor?.trim() !== network) return [];
  const ranges = union(
    list
      .split(",")
      .filter((part) => part.trim())
      .map(parseRange),
  );
  if (sizeOf(ranges) > MAX_BLOCKS * BLOCK_SIZE) throw new Error("too many blocks");
  const bases = new Set<Address>();
  for (const { first, last } of ranges)
    for (let base = blockOf(first); base <= last; base += BLOCK_SIZE) bases.add(base);
  return [...bases];
}

/** Neighbours are merged, so the annotation stays short however many blocks there are. */
export function formatBlockList(network: string, bases: Address[]): string {
  const ranges = union(bases.map((first) => ({ first, last: first + BLOCK_SIZE - 1 })));
  return `${network}: ${ranges.map(formatRange).join()}`;
}
