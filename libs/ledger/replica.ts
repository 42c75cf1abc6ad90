import type { Entry, IPBlock } from "#api/kinds";
import { NETWORK_LABEL, networkLabel } from "#api/names";
import { type Address, blockOf, toAddress } from "#ipam/address";
import { Book } from "#ipam/book";
import { readable } from "#ipam/entry";
import { isConflict, isNotFound } from "#kube/errors";
import { sameJson } from "#kube/same";
import { type BlockStore, blockWith } from "./store.js";

export interface WriteFailure {
  base: Address;
  error: unknown;
  /** Somebody else changed or deleted the block. */
  stale: boolean;
}

/**
 * This process's copy of one network's blocks. It moves only in `catchUp` and `commit`, so that whatever is
 * learned between the two is newer than the versions that `commit` swaps against.
 */
export class Replica {
  readonly book = new Book();
  /** Blocks without the label that agents find them by. */
  readonly unlabelled = new Set<Address>();
  private readonly stored = new Map<Address, IPBlock>();
  private readonly watched = new Map<Address, IPBlock>();
  private readonly suspect = new Set<Address>();

  constructor(
    private readonly network: string,
    private readonly store: BlockStore,
    /** Called for both the old and the new form of each entry that changes, and with nothing if a block comes or goes. */
    private readonly onChange: (entry: Entry | undefined) => void,
  ) {}

  get isEmpty(): boolean {
    return this.stored.size + this.watched.size + this.suspect.size === 0;
  }

  /** A version from the watch, which may lag behind our own writes. Undefined if deleted. */
  observe(base: Address, block: IPBlock | undefined): void {
    if (block) this.watched.set(base, block);
    else {
      this.watched.delete(base);
      this.suspect.add(base);
    }
  }

  /** Has a block looked for before its absence is believed. */
  expect(base: Address): void {
    if (!this.stored.has(base) && !this.watched.has(base)) this.suspect.add(base);
  }

  async catchUp(): Promise<void> {
    for (const [base, block] of this.watched) {
      const known = this.stored.get(base)?.metadata;
      const { uid, generation = 0 } = block.metadata;
      // An older version is nearly always the watch lagging, but may be a restored etcd: ask.
      if (!known || (known.uid === uid && generation >= (known.generation ?? 0))) this.accept(base, block);
      else this.suspect.add(base);
    }
    this.watched.clear();
    const suspects = [...this.suspect];
    this.suspect.clear();
    try {
      const blocks = await Promise.all(suspects.map((base) => this.store.read(base)));
      suspects.forEach((base, i) => this.accept(base, blocks[i]));
    } catch (error) {
      for (const base of suspects) this.suspect.add(base);
      throw error;
    }
  }

  /** Writes every block of a draft. Resolves to those that failed. */
  async commit(draft: Book): Promise<WriteFailure[]> {
    const failures: WriteFailure[] = [];
    await Promise.all(
      [...draft.blocks].map(async ([base, changes]) => {
        const before = this.stored.get(base);
        const lines = [...changes].map(([address, entry]) => ({ address, entry }));
        try {
          this.accept(base, await this.store.write(blockWith(this.network, base, before, lines)));
        } catch (error) {
          // Even a write that timed out may have happened.
          this.suspect.add(base);
          failures.push({ base, error, stale: isConflict(error) || (before !== undefined && isNotFound(error)) });
        }
      }),
    );
    return failures;
  }

  private accept(base: Address, block: IPBlock | undefined): void {
    const existed = this.stored.has(base);
    const gone = new Set(this.book.open(base).keys());
    for (const [text, entry] of Object.entries(block?.spec.entries ?? {})) {
      const address = toAddress(text);
      if (blockOf(address) !== base) continue;
      gone.delete(address);
      this.setEntry(address, readable(entry));
    }
    for (const address of gone) this.setEntry(address, undefined);

    if (block) this.stored.set(base, block);
    else {
      this.stored.delete(base);
      this.book.blocks.delete(base);
    }
    if (block && block.metadata.labels?.[NETWORK_LABEL] !== networkLabel(this.network)) this.unlabelled.add(base);
    else this.unlabelled.delete(base);
    if (existed !== this.stored.has(base)) this.onChange(undefined);
  }

  private setEntry(address: Address, entry: Entry | undefined): void {
    const before = this.book.at(address);
    this.book.set(address, entry);
    if (sameJson(before, entry)) return;
    if (before) this.onChange(before);
    if (entry) this.onChange(entry);
  }
}
