import type { HostIdentity } from "#api/kinds";
import { MAX_INTERFACES } from "#api/names";
import { formatAddress } from "#ipam/address";
import type { Link, LinkAddress } from "#link/links";

const LINK_LOCAL = 0xa9fe;

/**
 * The MACs of the host's NICs, and the first address of each NIC and of each bond, bridge or VLAN above one.
 * What pods, guests and berth add is left out, and so are later addresses, which tend to float between nodes.
 */
export function ownInterfaces(links: Link[], all: LinkAddress[]): Pick<HostIdentity, "macAddresses" | "addresses"> {
  const addresses = all.filter(({ address }) => address >>> 16 !== LINK_LOCAL);
  // Where the node is itself a container, its NIC is a veth. The host's end of a pod's veth has no subnet.
  const onSubnet = new Set(addresses.filter(({ prefixLength }) => prefixLength < 32).map(({ index }) => index));
  const nics = links.filter(({ kind, mac, index }) => mac && (!kind || (kind === "veth" && onSubnet.has(index))));

  const own = new Set(nics);
  for (const { index, master } of own) {
    for (const link of links)
      if (link.index === master || (link.kind === "vlan" && link.parent === index)) own.add(link);
  }
  const firsts = [...own].flatMap((link) => addresses.find(({ index }) => index === link.index) ?? []);
  return {
    macAddresses: bounded(nics.flatMap(({ mac }) => mac ?? [])),
    addresses: bounded(firsts.map(({ address }) => formatAddress(address))),
  };
}

const bounded = (items: string[]) => [...new Set(items)].sort().slice(0, MAX_INTERFACES);
