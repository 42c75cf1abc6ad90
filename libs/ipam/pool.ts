import { isIPv4 } from "node:net";
import type { Boot, IPPool, IPv4Config } from "#api/kinds";
import { BLOCKS_ANNOTATION } from "#api/names";
import { keyOf, qualify } from "#kube/object";
import { type Address, toAddress } from "./address.js";
import { listedBlocks } from "./block-list.js";
import { canonicalMac } from "./mac.js";
import { only, parseCIDR, parseRange, type Range, type RangeSet, subtract, union } from "./ranges.js";

const DEFAULT_LEASE_SECONDS = 86_400;

export interface Problem {
  reason: string;
  /** The cause, and what to do about it. */
  message: string;
}

export interface Reservation {
  address: Address;
  mac?: string;
  /** The namespace/name of the claim that gets it. */
  claim?: string;
  hostname?: string;
  boot?: Boot;
}

/** An IPPool with its addresses as integers and its defaults applied. */
export interface Pool {
  key: string;
  network: string;
  spec: IPPool["spec"];
  subnet: Range & { cidr: string };
  /** Addresses that no machine may have, with what each is. */
  special: Map<Address, string>;
  /** Addresses that the pool points machines to. Only a claim that names one gets it. */
  servers: Set<Address>;
  excluded: RangeSet;
  /** What a claim without a static address may get. */
  dynamic: RangeSet;
  reservations: Map<Address, Reservation>;
  reservationsByMac: Map<string, Reservation>;
  reservationsByClaim: Map<string, Reservation>;
  /** Why some reservations were left out. They harm nothing else. */
  ignoredReservations: string[];
  leaseTime: number;
  listedBlocks: Address[];
  /** While set, the pool allocates nothing, and its holders are served as before the edit. */
  invalid?: Problem;
}

/** A pool without DHCP may name no network, and then has one of its own name. */
export const networkOf = ({ metadata, spec }: IPPool): string =>
  qualify(spec.networkName ?? metadata.name, metadata.namespace);

export function parsePool(object: IPPool): Pool {
  const config = object.spec.ipv4Config;
  const subnet = parseCIDR(config.cidr);
  const errors: string[] = [];

  const special = new Map([
    [subnet.first, "the network address"],
    [subnet.last, "the broadcast address"],
  ]);
  for (const field of ["router", "serverIP"] as const) {
    const text = config[field];
    if (text === undefined) continue;
    const already = special.get(toAddress(text));
    if (already) errors.push(`spec.ipv4Config.${field}: ${text} is ${already} of ${subnet.cidr}`);
    else special.set(toAddress(text), `the ${field}`);
  }

  const inOrder = (field: string) => (range: Range) => {
    if (range.first > range.last) errors.push(`spec.ipv4Config.pool.${field}: the start comes after the end`);
    return range;
  };
  const { start, end, ranges = [], exclude = [] } = config.pool ?? {};
  const offered = ranges.map((range, i) =>
    inOrder(`ranges[${i}]`)({ first: toAddress(range.start), last: toAddress(range.end) }),
  );
  if (start || end || ranges.length === 0) {
    offered.push(
      inOrder("start")({ first: start ? toAddress(start) : subnet.first, last: end ? toAddress(end) : subnet.last }),
    );
  }
  const excluded = union(exclude.map((text, i) => inOrder(`exclude[${i}]`)(parseRange(text))));
  const reserved = parseReservations(config, special, object.metadata.namespace);
  const { dns = [], ntp = [], routes = [], boot } = config;
  const servers = new Set(
    [...dns, ...ntp, ...routes.map(({ via }) => via), boot?.nextServer ?? ""].filter(isIPv4).map(toAddress),
  );
  const kept = [...special.keys(), ...servers, ...(config.reservations ?? []).map(({ address }) => toAddress(address))];

  let listed: Address[] = [];
  try {
    listed = listedBlocks(object, networkOf(object));
  } catch {
    errors.push(
      `metadata.annotations[${BLOCKS_ANNOTATION}]: not a network and its address ranges; remove it, and it will be written again`,
    );
  }

  return {
    key: keyOf(object.metadata),
    network: networkOf(object),
    spec: object.spec,
    subnet,
    special,
    servers,
    excluded,
    dynamic: subtract(union(offered), union([...excluded, ...kept.map(only)])),
    ...reserved,
    leaseTime: config.leaseTime || DEFAULT_LEASE_SECONDS,
    listedBlocks: listed,
    invalid: errors.length > 0 ? { reason: "InvalidSpec", message: `${errors.join(". ")}.` } : undefined,
  };
}

function parseReservations(config: IPv4Config, special: Pool["special"], namespace: string | undefined) {
  const reservations = new Map<Address, Reservation>();
  const reservationsByMac = new Map<string, Reservation>();
  const reservationsByClaim = new Map<string, Reservation>();
  const ignoredReservations: string[] = [];
  for (const [i, { address: text, macAddress, claimName, hostname, boot }] of (config.reservations ?? []).entries()) {
    const claim = claimName && qualify(claimName, namespace);
    const reservation = {
      address: toAddress(text),
      mac: macAddress && canonicalMac(macAddress),
      claim,
      hostname,
      boot,
    };
    const { address, mac } = reservation;
    const fault =
      (special.has(address) && `${text} is ${special.get(address)}`) ||
      (reservations.has(address) && `${text} is reserved twice`) ||
      (mac && reservationsByMac.has(mac) && `${mac} has an earlier reservation`) ||
      (claim && reservationsByClaim.has(claim) && `${claim} has an earlier reservation`);
    if (fault) {
      ignoredReservations.push(`spec.ipv4Config.reservations[${i}] is ignored: ${fault}.`);
      continue;
    }
    reservations.set(address, reservation);
    if (mac) reservationsByMac.set(mac, reservation);
    if (claim) reservationsByClaim.set(claim, reservation);
  }
  return { reservations, reservationsByMac, reservationsByClaim, ignoredReservations };
}
