import type { AnnounceOrder } from "#api/kinds";
import type { Problem } from "#ipam/pool";
import { chooseCandidates, type Endpoints, type Member, whyNone } from "./candidates.js";

/** The nodes of one pool, or of one site. */
export interface Scope {
  cidr: string;
  site?: string;
  members: Map<string, Member>;
}

export interface Wanted {
  service: string;
  address: string;
  scope: Scope;
  endpoints?: Endpoints;
}

export type SiteProblem = Problem & { site?: string };

export interface Plan {
  /** By node. */
  orders: Map<string, AnnounceOrder[]>;
  /** By Service. One that has addresses and no problem has an empty list. */
  problems: Map<string, SiteProblem[]>;
}

function entry<K, V>(map: Map<K, V>, key: K, initial: V): V {
  if (!map.has(key)) map.set(key, initial);
  return map.get(key) as V;
}

/** Every node of a scope is asked about its network, and the candidates are also given their addresses. */
export function plan(wanted: Wanted[], before: Plan["orders"]): Plan {
  const incumbents = incumbentsOf(before);
  const orders: Plan["orders"] = new Map();
  const problems: Plan["problems"] = new Map();
  const orderOf = (node: string, cidr: string) => entry(orders, node, []).find((order) => order.cidr === cidr);
  for (const { cidr, members } of new Set(wanted.map(({ scope }) => scope)))
    for (const node of members.keys()) if (!orderOf(node, cidr)) orders.get(node)?.push({ cidr });

  const users = new Map<string, Set<string>>();
  for (const { address, service } of wanted) entry(users, address, new Set()).add(service);

  for (const { service, address, scope, endpoints } of wanted) {
    const { cidr, site, members } = scope;
    const candidates = chooseCandidates(address, members, incumbents.get(`${service} ${address}`) ?? [], endpoints);
    candidates.forEach((node, rank) => {
      const order = orderOf(node, cidr) as AnnounceOrder;
      (order.addresses ??= []).push({ address, service, rank });
    });
    const own = entry(problems, service, []);
    if (candidates.length === 0) own.push({ ...whyNone(cidr, [...members.values()], Boolean(site)), site });
    const other = [...(users.get(address) ?? [])].find((user) => user !== service);
    if (other) own.push({ ...shared(address, other), site });
  }
  for (const list of orders.values()) list.sort((a, b) => (a.cidr < b.cidr ? -1 : 1));
  return { orders, problems };
}

function incumbentsOf(orders: Plan["orders"]): Map<string, string[]> {
  const seats = [...orders].flatMap(([node, list]) =>
    list.flatMap(({ addresses = [] }) => addresses.map((seat) => ({ ...seat, node }))),
  );
  const lists = new Map<string, string[]>();
  for (const { service, address, node } of seats.sort((a, b) => a.rank - b.rank))
    entry(lists, `${service} ${address}`, []).push(node);
  return lists;
}

const shared = (address: string, other: string): Problem => ({
  reason: "AddressShared",
  message: `Service ${other} has ${address} on another network, and kube-proxy tells them apart only by port. Give the pools ranges that do not overlap.`,
});
