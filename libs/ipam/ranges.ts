import { Address4 } from "ip-address";
import { type Address, formatAddress, toAddress } from "./address.js";

/** Both ends are included. */
export interface Range {
  first: Address;
  last: Address;
}

/** Sorted ranges that neither overlap nor touch. Nothing here costs more for a larger range. */
export type RangeSet = readonly Range[];

export const only = (address: Address): Range => ({ first: address, last: address });

export const within = ({ first, last }: Range, address: Address): boolean => first <= address && address <= last;

export const overlaps = (a: Range, b: Range): boolean => a.first <= b.last && b.first <= a.last;

/** Host bits are ignored. */
export function parseCIDR(text: string): Range & { cidr: string } {
  const subnet = new Address4(text);
  const first = toAddress(subnet.startAddress().address);
  return { first, last: toAddress(subnet.endAddress().address), cidr: `${formatAddress(first)}/${subnet.subnetMask}` };
}

/** An address, `first-last` or a CIDR. Throws on anything else. */
export function parseRange(text: string): Range {
  const [from = "", to = from] = text.split("-").map((part) => part.trim());
  return { first: parseCIDR(from).first, last: parseCIDR(to).last };
}

export function formatRange({ first, last }: Range): string {
  return first === last ? formatAddress(first) : `${formatAddress(first)}-${formatAddress(last)}`;
}

export function union(ranges: readonly Range[]): RangeSet {
  const merged: Range[] = [];
  for (const { first, last } of ranges.filter((range) => range.first <= range.last).sort((a, b) => a.first - b.first)) {
    const previous = merged.at(-1);
    if (previous && first <= previous.last + 1) previous.last = Math.max(previous.last, last);
    else merged.push({ first, last });
  }
  return merged;
}

export function subtract(set: RangeSet, holes: RangeSet): RangeSet {
  const left: Range[] = [];
  for (const range of set) {
    let { first } = range;
    for (
      let i = firstEndingAtOrAfter(holes, first), hole = holes[i];
      hole && hole.first <= range.last;
      hole = holes[++i]
    ) {
      if (hole.first > first) left.push({ first, last: hole.first - 1 });
      first = hole.last + 1;
    }
    if (first <= range.last) left.push({ first, last: range.last });
  }
  return left;
}

export function contains(set: RangeSet, address: Address): boolean {
  const range = set[firstEndingAtOrAfter(set, address)];
  return range !== undefined && range.first <= address;
}

export const sizeOf = (set: RangeSet): number => set.reduce((sum, { first, last }) => sum + last - first + 1, 0);

function firstEndingAtOrAfter(set: RangeSet, address: Address): number {
  let low = 0;
  let high = set.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((set[middle] as Range).last < address) low = middle + 1;
    else high = middle;
  }
  return low;
}
