import type { Address } from "#ipam/address";
import type { Link, LinkAddress } from "#link/links";

/** Where the host is on a network. */
export interface Place {
  name: string;
  index: number;
  mac: string;
  /** The host's own address there. */
  address: Address;
  /** Whether the interface is up and has a carrier. */
  up: boolean;
}

/** The Ethernet interface whose subnet holds `neighbour`: a working one first, then the narrowest, then the oldest. */
export function placeOf(
  neighbour: Address,
  addresses: readonly LinkAddress[],
  linkOf: (index: number) => Link | undefined,
): Place | undefined {
  const places = addresses
    // A /32 has no neighbours. kube-proxy's IPVS mode puts one on a dummy interface for each Service.
    .filter(({ address, prefixLength }) => prefixLength < 32 && (address ^ neighbour) >>> 0 < 2 ** (32 - prefixLength))
    .sort((a, b) => b.prefixLength - a.prefixLength)
    .flatMap(({ index, address }) => {
      const link = linkOf(index);
      return link?.mac ? [{ name: link.name, index, mac: link.mac, address, up: link.up && link.carrier }] : [];
    });
  return places.find(({ up }) => up) ?? places[0];
}
