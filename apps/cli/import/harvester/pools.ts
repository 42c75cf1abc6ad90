import type { VirtualMachineNetworkConfig as Claim, IPPool, IPv4Config } from "#api/kinds";
import { toAddress } from "#ipam/address";
import { canonicalMac } from "#ipam/mac";
import { networkOf } from "#ipam/pool";
import { parseCIDR, within } from "#ipam/ranges";
import { keyOf, qualify } from "#kube/object";
import { IMPORTED_FROM, STAGED } from "../marks.js";
import { Refusal } from "../writer.js";
import { isImported } from "./claims.js";
import type { Holdings } from "./holdings.js";
import type { HarvesterPool } from "./kinds.js";

const HARVESTER_LEASE_SECONDS = 365 * 86_400;

type Reservations = NonNullable<IPv4Config["reservations"]>;

/** A pool that somebody has unpaused by hand is in service, whatever its annotation says. */
export const isStaged = ({ metadata, spec }: IPPool): boolean =>
  metadata.annotations?.[STAGED] === "true" && spec.paused === true;

/** berth's pool that stands in the way of a copy: one of its name, or on its network, that no import made. */
export const rivalOf = (copy: IPPool, existing: IPPool[]): IPPool | undefined =>
  existing.find(
    (pool) =>
      !isImported(pool) && (keyOf(pool.metadata) === keyOf(copy.metadata) || networkOf(pool) === networkOf(copy)),
  );

/** The pool as it will be in service. Throws if it has no subnet. */
export function copyPool({ metadata: { name, namespace }, spec }: HarvesterPool): IPPool {
  if (!spec?.ipv4Config) throw new Refusal("it has no spec.ipv4Config");
  const { cidr, leaseTime = 0 } = spec.ipv4Config;
  try {
    parseCIDR(cidr);
  } catch {
    throw new Refusal(`its cidr, ${JSON.stringify(cidr)}, is not an IPv4 CIDR`);
  }
  const given = Object.fromEntries(Object.entries(spec.ipv4Config).filter(([, value]) => value !== ""));
  return {
    metadata: { name, namespace, labels: { [IMPORTED_FROM]: "harvester" } },
    spec: {
      networkName: spec.networkName,
      paused: spec.paused || undefined,
      ipv4Config: { ...given, cidr, leaseTime: leaseTime > 0 ? leaseTime : HARVESTER_LEASE_SECONDS },
    },
  };
}

export const staged = ({ metadata, spec }: IPPool): IPPool => ({
  metadata: { ...metadata, annotations: { [STAGED]: "true" } },
  spec: { ...spec, paused: true },
});

/** What claims ask for, by network and address and by network and MAC. A paused claim gets nothing. */
export type Requests = Map<string, { mac?: string; address?: string }[]>;

export function indexRequests(claims: Iterable<Claim>): Requests {
  const requests: Requests = new Map();
  for (const { metadata, spec } of claims) {
    if (spec.paused) continue;
    for (const { networkName, macAddress, ipAddress: address } of spec.networkConfigs ?? []) {
      const mac = canonicalMac(macAddress);
      for (const value of [mac, address].filter(Boolean)) {
        const key = `${qualify(networkName, metadata.namespace)} ${value}`;
        requests.set(key, [...(requests.get(key) ?? []), { mac, address }]);
      }
    }
  }
  return requests;
}

/** Reserves each address that a claim alone would not keep for its machine: it has no claim, or a contested one. */
export function withReservations(pool: IPPool, holdings: Holdings, requests: Requests): IPPool {
  const subnet = parseCIDR(pool.spec.ipv4Config.cidr);
  const reservations: Reservations = [];
  for (const [address, macAddress] of holdings.macAt) {
    if (!within(subnet, toAddress(address))) continue;
    const [forAddress = [], forMac = []] = [address, macAddress].map((value) =>
      requests.get(`${networkOf(pool)} ${value}`),
    );
    const isSafe = forAddress.length === 1 && forMac.length === 1 && forMac[0]?.address === address;
    if (!isSafe) reservations.push({ address, macAddress });
  }
  reservations.sort((a, b) => toAddress(a.address) - toAddress(b.address));
  const ipv4Config = { ...pool.spec.ipv4Config, reservations: reservations.length > 0 ? reservations : undefined };
  return { ...pool, spec: { ...pool.spec, ipv4Config } };
}
