import type { IPPool } from "#api/kinds";
import { BLOCKS_ANNOTATION } from "#api/names";
import { type Address, BLOCK_SIZE, blockOf } from "./address.js";
import { formatRange, parseCIDR, parseRange, union } from "./ranges.js";

/** The blocks that a pool's annotation lists, by first address. Throws if it has been edited into nonsense. */
export function listedBlocks({ metadata, spec }: IPPool): Address[] {
  const subnet = parseCIDR(spec.ipv4Config.cidr);
  const parts = metadata.annotations?.[BLOCKS_ANNOTATION]?.split(",").filter((part) => part.trim()) ?? [];
  const bases: Address[] = [];
  for (const { first, last } of union(parts.map(parseRange))) {
    // A pool copied from another brings that one's list along.
    for (let base = blockOf(Math.max(first, subnet.first)); base <= Math.min(last, subnet.last); base += BLOCK_SIZE)
      bases.push(base);
  }
  return bases;
}

/** Neighbours are merged, so the annotation stays short however many blocks there are. */
export function formatBlockList(bases: Address[]): string {
  return union(bases.map((first) => ({ first, last: first + BLOCK_SIZE - 1 })))
    .map(formatRange)
    .join(",");
}
