import type { Boot, ServedPool } from "#api/kinds";
import { type Address, toAddress } from "#ipam/address";
import { parseCIDR, type Range, within } from "#ipam/ranges";
import { INFINITE_LEASE, MAX_DATAGRAM, OPTION } from "./protocol.js";
import { addressBytes, integerBytes, routeBytes, searchListBytes, withoutRootDot } from "./values.js";

export type SubnetConfig = Omit<ServedPool, "name" | "network" | "interface" | "vlan" | "role">;

export interface Option {
  code: number;
  value: Uint8Array;
}

/** A pool's DHCP settings, encoded once so that a reply only copies bytes. */
export class Subnet {
  readonly range: Range;
  readonly serverIP: Address;
  readonly mask: Address;
  /** The largest IP datagram that the subnet's machines can take. */
  readonly mtu: number;
  readonly boot: Boot | undefined;
  /** The lease time, with T1 and T2. */
  readonly lease: Option[];
  /** The other options, but for the mask. */
  readonly options: Option[];
  /** The values of `options`, by code. */
  readonly values: (Uint8Array | undefined)[] = Array.from({ length: 256 }, () => undefined);

  constructor(config: SubnetConfig) {
    this.range = parseCIDR(config.cidr);
    this.mask = 0xffffffff - (this.range.last - this.range.first);
    this.serverIP = toAddress(config.serverIP);
    this.mtu = config.mtu ?? MAX_DATAGRAM;
    this.boot = config.boot;
    this.lease = leaseOptions(config.leaseTime);
    this.options = otherOptions(config);
    for (const { code, value } of this.options) this.values[code] = value;
  }

  contains(address: Address): boolean {
    return within(this.range, address);
  }
}

function leaseOptions(seconds: number): Option[] {
  const option = (code: number, share: number) => ({ code, value: integerBytes(Math.floor(seconds * share), 4) });
  // Clients need 0 < T1 < T2 < the lease, which the shortest leases have no room for.
  if (seconds === INFINITE_LEASE || seconds < 3) return [option(OPTION.leaseTime, 1)];
  return [option(OPTION.leaseTime, 1), option(OPTION.renewalTime, 0.5), option(OPTION.rebindingTime, 0.875)];
}

function otherOptions(config: SubnetConfig): Option[] {
  const { router, dns = [], domainName = "", domainSearch = [], ntp = [], mtu, options = [] } = config;
  const routes = routeBytes(config.routes ?? [], router);
  const own = [
    { code: OPTION.router, value: router ? addressBytes(router) : undefined },
    { code: OPTION.dns, value: addressBytes(...dns) },
    { code: OPTION.domainName, value: Buffer.from(withoutRootDot(domainName)) },
    { code: OPTION.mtu, value: mtu ? integerBytes(mtu, 2) : undefined },
    { code: OPTION.ntp, value: addressBytes(...ntp) },
    { code: OPTION.domainSearch, value: searchListBytes(domainSearch) },
    { code: OPTION.routes, value: routes },
  ];
  const custom = options.map(({ code, hex }) => ({ code, value: Buffer.from(hex, "hex") }));
  // Option 249 repeats 121, so unless it is asked for it is the first to give way.
  const repeated = routes.length > 0 ? [{ code: OPTION.microsoftRoutes, value: routes }] : [];
  return [...own.flatMap(({ code, value }) => (value?.length ? [{ code, value }] : [])), ...custom, ...repeated];
}
