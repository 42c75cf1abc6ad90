// Pure: what to probe on a segment, and what the answers mean.
import { type Address, formatAddress, toAddress } from "#ipam/address";
import { contains, parseCIDR, within } from "#ipam/ranges";
import { someOf } from "#kube/conditions";
import type { Link, LinkAddress } from "#link/links";
import { MAX_ADDRESSES_PER_MAC } from "../probe/evidence.js";
import type { Subject } from "./pools.js";
import { type Conflict, type Finding, note, problem, unchecked, type WireReport } from "./report.js";
import type { Heard, Targets } from "./survey.js";

/** For each segment, of free addresses and again of held ones. */
export const MAX_PROBED = 512;

/** A segment, and what the host has there. */
export interface Site {
  place: string;
  parent: Link;
  pools: Subject[];
  hostAddresses: LinkAddress[];
  bridgesAreFiltered: boolean;
}

const serverOf = ({ facts }: Subject) => (facts.serverIP ? toAddress(facts.serverIP) : undefined);
const subnetOf = ({ facts }: Subject) => parseCIDR(facts.cidr);
const ownAddresses = ({ hostAddresses, parent }: Site) =>
  hostAddresses.filter(({ index }) => index === parent.index).map(({ address }) => address);

function* freeAddresses({ dynamic, holders }: Subject): Generator<Address> {
  for (const { first, last } of dynamic)
    for (let address = first; address <= last; address++) if (!holders.has(address)) yield address;
}

function* heldAddresses(pool: Subject): Generator<Address> {
  const subnet = subnetOf(pool);
  for (const address of pool.holders.keys()) if (within(subnet, address)) yield address;
}

/** The lowest free addresses are the next that a pool gives out. */
export function targetsOf(site: Site): Targets & { partial: boolean } {
  const serverIPs = site.pools.flatMap((pool) => serverOf(pool) ?? []);
  const addresses = new Set([...serverIPs, ...ownAddresses(site).slice(0, MAX_PROBED)]);
  const share = Math.ceil(MAX_PROBED / site.pools.length);
  let partial = false;
  for (const list of site.pools.flatMap((pool) => [freeAddresses(pool), heldAddresses(pool)])) {
    let taken = 0;
    for (const address of list) {
      partial ||= taken === share;
      if (taken++ === share) break;
      addresses.add(address);
    }
  }
  return { serverIPs, addresses: [...addresses], partial };
}

export function judge(site: Site, heard: Heard): { wire: WireReport; findings: Finding[] } {
  const claimed = site.pools.flatMap((pool) => conflictsOf(pool, site, heard));
  const proxies = proxiesAmong(claimed);
  const conflicts = claimed.filter(({ mac }) => !proxies.includes(mac));
  const foreignServers = [...heard.servers.values()];
  const blocked = bridgeFaults(site, heard);
  return {
    wire: { addressesProbed: heard.users.size, agents: [...heard.agents], foreignServers, conflicts },
    findings: [
      ...blocked,
      ...foreignServers.map(({ address, mac, offer }) =>
        problem(
          "ForeignServer",
          `Another DHCP server, ${address} (${mac}), answers unknown machines on ${site.place}, so a guest may take its offer: ${offer}. Stop it, or have it ignore the MACs that berth serves.`,
        ),
      ),
      ...conflictFindings(conflicts),
      ...proxies.map((mac) =>
        problem(
          "ProxyARP",
          `${mac} answers ARP for many addresses on ${site.place}. Turn off its proxy ARP, or add its addresses to spec.ipv4Config.pool.exclude.`,
        ),
      ),
      ...(blocked.length > 0 ? [] : site.pools.flatMap((pool) => silence(pool, site, heard))),
      ...exposure(site, heard),
    ],
  };
}

function conflictsOf(pool: Subject, site: Site, { users, carried }: Heard): Conflict[] {
  const subnet = subnetOf(pool);
  // A macvlan cannot hear the interface under it.
  const unheard = new Set(carried ? [] : ownAddresses(site));
  return [...users].flatMap(([address, macs]) => {
    if (!within(subnet, address)) return [];
    const use = useOf(address, pool);
    if (!use) return [];
    const rightful = pool.holders.get(address)?.mac;
    const holder = use === "Held" ? rightful : undefined;
    return [...macs, ...(unheard.has(address) ? [site.parent.mac!] : [])]
      .filter((mac) => use === "ServerIP" || mac !== rightful)
      .map((mac): Conflict => ({ pool: pool.facts.name, address: formatAddress(address), mac, use, holder }));
  });
}

/** Undefined where anybody may be, such as at the router or an excluded address. */
function useOf(address: Address, pool: Subject): Conflict["use"] | undefined {
  if (address === serverOf(pool)) return "ServerIP";
  const holder = pool.holders.get(address);
  if (holder && !holder.mac) return undefined;
  if (holder && !holder.released) return "Held";
  return contains(pool.dynamic, address) ? "Free" : undefined;
}

function proxiesAmong(conflicts: Conflict[]): string[] {
  const counts = new Map<string, number>();
  for (const { mac } of conflicts) counts.set(mac, (counts.get(mac) ?? 0) + 1);
  return [...counts].flatMap(([mac, count]) => (count > MAX_ADDRESSES_PER_MAC ? [mac] : []));
}

const CONFLICTS: Record<Conflict["use"], { reason: string; what: string; remedy: string }> = {
  ServerIP: {
    reason: "ServerIPInUse",
    what: "a pool's serverIP, so renewals may go astray",
    remedy: "Choose another serverIP, or move that machine",
  },
  Free: {
    reason: "Squatter",
    what: "an address that a pool may give out",
    remedy: "Add it to spec.ipv4Config.pool.exclude, or move that machine",
  },
  Held: {
    reason: "AddressInUse",
    what: "an address that the ledger gives to another MAC",
    remedy: "Move that machine",
  },
};

function conflictFindings(conflicts: Conflict[]): Finding[] {
  return Object.entries(CONFLICTS).flatMap(([use, { reason, what, remedy }]) => {
    const cases = conflicts
      .filter((conflict) => conflict.use === use)
      .map(
        ({ pool, address, mac, holder }) => `${mac} has ${address} of ${pool}${holder ? `, held by ${holder}` : ""}`,
      );
    return cases.length > 0 ? [problem(reason, `A machine uses ${what}: ${someOf(cases, "; ", 16)}. ${remedy}.`)] : [];
  });
}

function bridgeFaults({ place, parent, bridgesAreFiltered }: Site, { carried }: Heard): Finding[] {
  if (!carried || carried.dhcp) return [];
  const { name } = parent;
  if (!carried.arp) {
    const message = `${place} carried nothing between two new ports, so the wire is unchecked. Spanning tree holds a new port back for twice the forward delay: see "bridge link show". If that is off, look for a bridge firewall.`;
    return [unchecked("BridgeNotForwarding", message)];
  }
  const cause = bridgesAreFiltered
    ? `br_netfilter sends bridged frames through the host's FORWARD rules. Run "iptables -I FORWARD -i ${name} -o ${name} -j ACCEPT", or set the sysctl net.bridge.bridge-nf-call-iptables to 0 if the cluster's network allows.`
    : `Look for the rule with "nft list ruleset" and "ebtables -L".`;
  return [problem("BridgeDropsDHCP", `${place} carries ARP but drops DHCP, so no guest's request arrives. ${cause}`)];
}

function silence(pool: Subject, { place }: Site, { spokenFor, users }: Heard): Finding[] {
  const server = serverOf(pool);
  if (pool.facts.source !== "NodeState" || server === undefined) return [];
  if (spokenFor.has(server) || users.get(server)?.size) return [];
  const message = `No agent answers ARP for ${pool.facts.serverIP}, the serverIP of ${pool.facts.name}, on ${place}. Check that its speakers run, and that the switch carries this network to this node.`;
  return [(pool.inService ? problem : note)("NoSpeaker", message)];
}

/** A host with an address in the guests' own subnet was put there on purpose. */
function exposure(site: Site, { users }: Heard): Finding[] {
  const { place, parent, pools } = site;
  const reached = ownAddresses(site).filter((address) => users.get(address)?.has(parent.mac!));
  if (reached.length === 0) return [];
  const meant = pools.length === 0 || reached.every((address) => pools.some((pool) => within(subnetOf(pool), address)));
  const message = `Guests on ${place} can reach this host, which answers at ${someOf(reached.map(formatAddress), ", ")}. That is the bridge's doing, not berth's. If they are not trusted, give them a VLAN or a bridge where the host has no address.`;
  return [(meant ? note : problem)("HostExposed", message)];
}
