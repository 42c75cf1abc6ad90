// What a LoadBalancer Service asks of the ledger, and what its status remembers.
import { isIPv4 } from "node:net";
import type { IPPool } from "#api/kinds";
import { toAddress } from "#ipam/address";
import type { Demand } from "#ipam/demand";
import { networkOf, type Problem } from "#ipam/pool";
import { parseCIDR, within } from "#ipam/ranges";
import { keyOf, qualify } from "#kube/object";
import type { Site } from "./kinds.js";
import type { LoadBalancer } from "./load-balancer.js";

export const POOL_ANNOTATION = "berth.dev/pool";
export const SITES_ANNOTATION = "berth.dev/sites";
/** Its message says which address is whose, as `status.loadBalancer` cannot where sites use the same subnet. */
export const ALLOCATED_CONDITION = "berth.dev/Allocated";
const MAX_NAMED_SITES = 5000;

export interface Allocation {
  address: string;
  pool: string;
  site?: string;
}

/** One address that a Service wants. With no `demand`, the `problem` says what is missing. */
export interface Slot {
  site?: string;
  pool?: string;
  demand?: Demand;
  problem?: Problem;
}

export interface Wishes {
  slots: Slot[];
  /** Trouble with the Service itself. While it lasts, the Service gets no new address. */
  problem?: Problem;
  /** Whether it asks for every site. */
  everywhere?: boolean;
  /** Whether an address with no demand is to be left alone, since its pool or Site may come back. */
  awaits(of: Pick<Allocation, "pool" | "site">): boolean;
}

export interface Surroundings {
  pools: { get(key: string): IPPool | undefined };
  sites: { get(name: string): Site | undefined; values(): Iterable<Site> };
}

export const formatAllocations = (all: Allocation[]): string =>
  all.map(({ address, pool, site }) => `${address} from ${pool}${site ? ` at ${site}` : ""}`).join(", ");

export function allocationsOf({ status }: LoadBalancer): Allocation[] {
  const message = status?.conditions?.find(({ type }) => type === ALLOCATED_CONDITION)?.message ?? "";
  return message.split(", ").flatMap((item) => {
    const [address = "", , pool, , site] = item.split(" ");
    return isIPv4(address) && pool ? { address, pool, site } : [];
  });
}

/** No part can hold a slash, so no two owners are alike. */
export const ownerOf = ({ metadata }: LoadBalancer, { pool, site }: Pick<Slot, "pool" | "site">): string =>
  ["Service", keyOf(metadata), pool, site].filter(Boolean).join("/");

export function parseSlot(owner: string): Pick<Allocation, "pool" | "site"> {
  const [namespace, name, site] = owner.split("/").slice(3);
  return { pool: `${namespace}/${name}`, site };
}

export function wishesOf(service: LoadBalancer, { pools, sites }: Surroundings): Wishes {
  const { annotations = {}, namespace, creationTimestamp: created = "" } = service.metadata;
  const poolName = annotations[POOL_ANNOTATION]?.trim().toLowerCase();
  const names = new Set(
    annotations[SITES_ANNOTATION]
      ?.toLowerCase()
      .split(/[\s,]+/)
      .filter(Boolean),
  );
  const refused = whyRefused(service, poolName, names);
  if (refused) return { slots: [], problem: refused, awaits: () => refused.reason === "InvalidAnnotation" };

  const everywhere = names.delete("*");
  if (everywhere) for (const { metadata, spec } of sites.values()) if (spec?.servicePool) names.add(metadata.name);
  const slots = poolName ? [{ pool: qualify(poolName, namespace) }] : [...names].sort().map((at) => slotAt(at, sites));

  const wanted = service.spec?.loadBalancerIP?.trim();
  const fits = ({ pool = "" }: Slot) => {
    const cidr = pools.get(pool)?.spec.ipv4Config.cidr;
    return Boolean(wanted && cidr && isIPv4(wanted) && within(parseCIDR(cidr), toAddress(wanted)));
  };
  const misfit = wanted && !slots.some(fits) && slots.some(({ pool = "" }) => pools.get(pool));
  const shown = new Map(allocationsOf(service).map((one) => [ownerOf(service, one), toAddress(one.address)]));
  const withDemand = (slot: Slot): Slot => {
    if (!slot.pool) return slot;
    const pool = pools.get(slot.pool);
    if (!pool) return { ...slot, problem: noPool(slot.pool) };
    const owner = ownerOf(service, slot);
    const address = wanted && fits(slot) ? toAddress(wanted) : undefined;
    const demand = { owner, network: networkOf(pool), pool: slot.pool, address, bound: shown.get(owner), created };
    return { ...slot, demand: { ...demand, role: "claim", paused: Boolean(misfit) } };
  };
  return {
    slots: slots.map(withDemand),
    problem: misfit ? offSubnet(wanted) : slots.length === 0 ? NO_SITES : undefined,
    everywhere,
    awaits: ({ pool, site }) =>
      site && !sites.get(site)
        ? names.has(site)
        : !pools.get(pool) && slots.some((slot: Slot) => slot.pool === pool && slot.site === site),
  };
}

function slotAt(site: string, sites: Surroundings["sites"]): Slot {
  const object = sites.get(site);
  if (object?.spec?.servicePool) return { site, pool: object.spec.servicePool };
  const problem = object
    ? { reason: "NoServicePool", message: "The Site has no spec.servicePool. Give it one." }
    : { reason: "NoSite", message: `There is no such Site. Create it, or correct ${SITES_ANNOTATION}.` };
  return { site, problem };
}

function whyRefused({ spec }: LoadBalancer, pool: string | undefined, sites: Set<string>): Problem | undefined {
  const invalid = (message: string) => ({ reason: "InvalidAnnotation", message });
  if (spec?.ipFamilies?.includes("IPv4") === false)
    return { reason: "NotIPv4", message: "spec.ipFamilies: berth gives out only IPv4 addresses. Add IPv4." };
  if (!pool && sites.size === 0) {
    const message = `Annotate the Service with ${POOL_ANNOTATION} (an IPPool) or ${SITES_ANNOTATION} (names, or *).`;
    return { reason: "NoAnnotation", message };
  }
  if (pool && sites.size > 0) return invalid(`${POOL_ANNOTATION} and ${SITES_ANNOTATION} are both set. Remove one.`);
  if (pool && !/^([a-z0-9-]{1,63}\/)?[a-z0-9.-]{1,253}$/.test(pool))
    return invalid(`${POOL_ANNOTATION}: ${quoted(pool)} is not an IPPool's name or namespace/name.`);
  if (sites.size > MAX_NAMED_SITES) return invalid(`${SITES_ANNOTATION}: name at most ${MAX_NAMED_SITES}, or use *.`);
  const bad = [...sites].find((name) => !/^(\*|[a-z0-9.-]{1,253})$/.test(name));
  return bad
    ? invalid(`${SITES_ANNOTATION}: ${quoted(bad)} is not a Site's name. Give names with commas, or *.`)
    : undefined;
}

const quoted = (text: string) => JSON.stringify(text.slice(0, 100));

const NO_SITES: Problem = {
  reason: "NoSite",
  message: "No Site has a spec.servicePool. Give one to each that needs it.",
};

const noPool = (pool: string): Problem => ({
  reason: "NoPool",
  message: `There is no IPPool ${pool}. Create it, or correct the name.`,
});

const offSubnet = (address: string): Problem => ({
  reason: "AddressOffSubnet",
  message: `spec.loadBalancerIP: ${quoted(address)} is not an IPv4 address in the cidr of a pool of this Service. Choose another, or remove it.`,
});
