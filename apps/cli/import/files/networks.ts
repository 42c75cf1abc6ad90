import { isIPv4 } from "node:net";
import type { IPPool } from "#api/kinds";
import { toAddress } from "#ipam/address";
import { networkOf } from "#ipam/pool";
import { parseCIDR, type Range, within } from "#ipam/ranges";
import { type Findings, quote, type RawHost } from "./host.js";

const NETWORK_NAME = /^(?=.{1,253}$)([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\/)?[a-z0-9]+(([.]|-+)[a-z0-9]+)*$/;
const CIDR = /^([\d.]+)\/(3[0-2]|[12]?\d)$/;

/** Without a subnet, it takes every host that no other takes. */
export interface Destination {
  network: string;
  subnet?: Range;
}

const notANetwork = (text: string) => `${quote(text)} is not a network name, such as default/lab`;
const subnetOf = (text = "") => (isIPv4(CIDR.exec(text)?.[1] ?? "") ? parseCIDR(text) : undefined);

/** `NETWORK` or `CIDR=NETWORK`. */
export function parseDestination(flag: string): Destination {
  const [network = "", cidr] = flag.split("=", 2).reverse();
  if (!NETWORK_NAME.test(network)) throw new Error(`--network: ${notANetwork(network)}`);
  const subnet = subnetOf(cidr);
  if (cidr !== undefined && !subnet) throw new Error(`--network: ${quote(cidr)} is not a CIDR, such as 10.20.0.0/24`);
  return { network, subnet };
}

export const destinationOf = (pool: IPPool): Destination => ({
  network: networkOf(pool),
  subnet: parseCIDR(pool.spec.ipv4Config.cidr),
});

export function findNetwork(host: RawHost, destinations: Destination[], findings: Findings): string | undefined {
  if (host.network)
    return NETWORK_NAME.test(host.network)
      ? host.network
      : findings.error(host.line, `${notANetwork(host.network)}; --network overrides the column`);
  const address = host.address ? toAddress(host.address) : subnetOf(host.subnet)?.first;
  const covering = destinations.filter(({ subnet }) => subnet && address !== undefined && within(subnet, address));
  const general = destinations.filter(({ subnet }) => !subnet);
  const candidates = [covering, general, address === undefined ? destinations : []].find(({ length }) => length > 0);
  const networks = [...new Set(candidates?.map(({ network }) => network))];
  if (networks.length === 1) return networks[0];
  const what = host.address ?? host.subnet ?? "a host without an address";
  const where = networks.length > 0 ? `could be on ${networks.slice(0, 5).join(" or ")}` : "is on no known network";
  return findings.error(host.line, `${what} ${where}: choose one with --network`);
}
