import { IPBlock } from "#api/kinds";
import { blockRef, NETWORK_LABEL, networkLabel } from "#api/names";
import { type Address, blockOf, formatAddress, toAddress } from "#ipam/address";
import type { Line } from "#ipam/book";
import type { Client } from "#kube/client";
import { keyOf } from "#kube/object";

/** Where one network's blocks are kept. Reads are live; a write fails with a conflict unless `block` is the latest. */
export interface BlockStore {
  read(base: Address): Promise<IPBlock | undefined>;
  write(block: IPBlock): Promise<IPBlock>;
}

export function apiStore(client: Client, network: string): BlockStore {
  return {
    read: (base) => client.get(IPBlock, blockRef(network, base)),
    write: (block) => {
      if (!block.metadata.resourceVersion) return client.create(IPBlock, block);
      // One empty item turns off the tracking of field owners, which is a sixth of the write's cost.
      return client.replace(IPBlock, { ...block, metadata: { ...block.metadata, managedFields: [{}] } });
    },
  };
}

/** A block's first address. Undefined for a copy under another name or in another namespace, which is not the ledger. */
export function baseOf({ metadata, spec }: IPBlock): Address | undefined {
  const base = blockOf(toAddress(spec.cidr.replace(/\/.*/, "")));
  return keyOf(metadata) === keyOf(blockRef(spec.network, base)) ? base : undefined;
}

/** The next version of a block, or its first. */
export function blockWith(network: string, base: Address, before: IPBlock | undefined, changes: Line[]): IPBlock {
  const entries = { ...before?.spec.entries };
  for (const { address, entry } of changes) entries[formatAddress(address)] = entry;
  return {
    metadata: {
      ...before?.metadata,
      ...blockRef(network, base),
      labels: { ...before?.metadata.labels, [NETWORK_LABEL]: networkLabel(network) },
    },
    spec: { network, cidr: `${formatAddress(base)}/24`, revision: (before?.spec.revision ?? 0) + 1, entries },
  };
}
