import type { Entry } from "#api/kinds";
import { blockRef } from "#api/names";
import type { Holder } from "#dhcp/decide";
import { formatMac, type Mac, toMac } from "#dhcp/mac";
import { type Address, blockOf, formatAddress, toAddress } from "#ipam/address";
import { isHeld, isServed } from "#ipam/entry";
import { canonicalMac } from "#ipam/mac";
import { keyOf } from "#kube/object";

/** An address that a MAC holds. */
export interface Binding extends Holder {
  mac: Mac;
  since: string;
  served: boolean;
  block: Block;
  /** The MAC's next binding in the table. */
  next: Binding | undefined;
}

/** As much of an IPBlock as the agent needs. It is the only copy in memory. */
export interface Block {
  /** The IPBlock's namespace/name. */
  key: string;
  network: string;
  base: Address;
  /** Changes whenever the IPBlock does. */
  revision: string;
  bindings: Binding[];
  /** Held addresses that any machine may be using. */
  withoutMac: Address[];
}

/** An IPBlock's spec, or the part of it that is saved. */
export interface BlockSpec {
  network: string;
  cidr: string;
  entries: Record<string, Pick<Entry, "mac" | "hostname" | "boot" | "paused" | "since" | "releasedAt">>;
}

export const blockKey = (network: string, address: Address): string => keyOf(blockRef(network, blockOf(address)));

export function toBlock({ network, cidr, entries }: BlockSpec, revision: string): Block {
  const base = blockOf(toAddress(cidr.replace(/\/.*/, "")));
  const block: Block = { key: blockKey(network, base), network, base, revision, bindings: [], withoutMac: [] };
  for (const [text, fields] of Object.entries(entries)) {
    const entry = fields as Entry;
    const address = toAddress(text);
    const mac = typeof fields?.mac === "string" && canonicalMac(fields.mac);
    if (!isHeld(entry) || blockOf(address) !== base) continue;
    if (!mac) {
      block.withoutMac.push(address);
      continue;
    }
    const { hostname, boot, since } = entry;
    block.bindings.push({
      address,
      hostname,
      boot,
      mac: toMac(mac),
      since,
      served: isServed(entry),
      block,
      next: undefined,
    });
  }
  return block;
}

export function toSpec({ network, base, bindings, withoutMac }: Block): BlockSpec {
  const entries = bindings.map(({ address, mac, hostname, boot, since, served }) => [
    formatAddress(address),
    { mac: formatMac(mac), hostname, boot, since, paused: served ? undefined : true },
  ]);
  for (const address of withoutMac)
    entries.push([
      formatAddress(address),
      { mac: "", hostname: undefined, boot: undefined, since: "", paused: undefined },
    ]);
  return { network, cidr: `${formatAddress(base)}/24`, entries: Object.fromEntries(entries) };
}
