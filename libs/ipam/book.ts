import type { Entry } from "#api/kinds";
import { type Address, BLOCK_SIZE, blockOf } from "./address.js";
import type { Range, RangeSet } from "./ranges.js";

export interface Line {
  address: Address;
  entry: Entry;
}

/** Nearly every key has one address, which is then kept without an array around it. */
class Index {
  private readonly addresses = new Map<string, Address | Address[]>();

  get(key: string): Address[] {
    const found = this.addresses.get(key) ?? [];
    return typeof found === "number" ? [found] : found;
  }

  move(address: Address, from: string | undefined, to: string | undefined): void {
    if (from === to) return;
    if (from !== undefined)
      this.put(
        from,
        this.get(from).filter((other) => other !== address),
      );
    if (to !== undefined) this.put(to, [...this.get(to), address]);
  }

  private put(key: string, addresses: Address[]): void {
    if (addresses[0] === undefined) this.addresses.delete(key);
    else this.addresses.set(key, addresses.length === 1 ? addresses[0] : addresses);
  }
}

/** One network's ledger in memory. A book made over another is a draft: it keeps only its own changes. */
export class Book {
  /** Own entries, by block and then by address. */
  readonly blocks = new Map<Address, Map<Address, Entry>>();
  private readonly byOwner = new Index();
  private readonly byMac = new Index();

  constructor(private readonly base?: Book) {}

  at(address: Address): Entry | undefined {
    return this.blocks.get(blockOf(address))?.get(address) ?? this.base?.at(address);
  }

  hasBlock(base: Address): boolean {
    return this.blocks.has(base) || (this.base?.hasBlock(base) ?? false);
  }

  ownedBy(owner: string): Line[] {
    return this.withOwn(this.byOwner.get(owner), this.base?.ownedBy(owner));
  }

  withMac(mac: string): Line[] {
    return this.withOwn(this.byMac.get(mac), this.base?.withMac(mac));
  }

  set(address: Address, entry: Entry | undefined): void {
    const block = this.open(blockOf(address));
    const before = block.get(address);
    this.byOwner.move(address, before?.owner, entry?.owner);
    this.byMac.move(address, before?.mac, entry?.mac);
    if (entry) block.set(address, entry);
    else block.delete(address);
  }

  /** Makes sure that a block exists, even if empty. */
  open(base: Address): Map<Address, Entry> {
    const block = this.blocks.get(base) ?? new Map<Address, Entry>();
    this.blocks.set(base, block);
    return block;
  }

  /** Own entries in a range. The cost follows the entries, not the range. */
  *lines({ first, last }: Range): Generator<Line> {
    for (const [base, block] of this.blocks) {
      if (base < blockOf(first) || base > last) continue;
      for (const [address, entry] of block) if (first <= address && address <= last) yield { address, entry };
    }
  }

  /** The addresses that never had an entry, lowest first. */
  *neverUsed(ranges: RangeSet): Generator<Address, void> {
    for (const { first, last } of ranges) {
      for (let address = first; address <= last; address++) {
        const base = blockOf(address);
        if ((this.base ?? this).blocks.get(base)?.size === BLOCK_SIZE) address = base + BLOCK_SIZE - 1;
        else if (!this.at(address)) yield address;
      }
    }
  }

  private withOwn(own: Address[], inherited: Line[] = []): Line[] {
    const unchanged = inherited.filter(({ address, entry }) => this.at(address) === entry && !own.includes(address));
    return [...own.map((address) => ({ address, entry: this.at(address) as Entry })), ...unchanged];
  }
}
