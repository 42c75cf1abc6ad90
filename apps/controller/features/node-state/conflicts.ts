import type { Findings } from "#api/kinds";
import { toAddress } from "#ipam/address";
import type { Book } from "#ipam/book";
import { describeOwner } from "#ipam/demand";
import { isHeld, isReusable } from "#ipam/entry";
import type { Pool } from "#ipam/pool";
import { contains, within } from "#ipam/ranges";
import { someOf, type Verdict } from "#kube/conditions";

/** Gravest first, each with its remedy. */
const REMEDIES = {
  ServerIPInUse: "Set spec.ipv4Config.serverIP to a free address, or move that machine.",
  SegmentShared: "Only an address's first holder is answered. Give the pools ranges apart, or another VLAN.",
  AddressInUse: "Move the other machine, or give the claim another ipAddress.",
  ForeignServer: "Guests may take its offers: turn it off, or have it ignore their MACs.",
  AddressDeclined: "Look for another machine with that address, or give the claim another ipAddress.",
  ProxyARP: "Its answers are ignored: turn off its proxy ARP, or add its addresses to spec.ipv4Config.pool.exclude.",
  Squatter: "New claims get other addresses. Move the machine, or add its address to spec.ipv4Config.pool.exclude.",
};

type Reason = keyof typeof REMEDIES;
export const CONFLICT_REASONS = Object.keys(REMEDIES) as Reason[];
/** One sentence for each conflict. */
export type Conflicts = Record<Reason, string[]>;

export interface Scene {
  pool: Pool;
  book: Book;
  serverIP: string;
  now: number;
}

/** What the agents' findings on a segment mean for one pool. The ledger here may be ahead of theirs. */
export function conflictsOf(reports: Findings[], scene: Scene): Conflicts {
  const found = new Map<string, [Reason, string]>();
  const add = (key: string, reason: Reason, text: string) => found.has(key) || found.set(key, [reason, text]);
  for (const { servers = [], machines = [], proxies = [], declines = [] } of reports) {
    for (const { address, mac, offer } of servers) {
      add(`server ${address} ${mac}`, "ForeignServer", `Another DHCP server, ${address} (${mac}), offers ${offer}.`);
    }
    for (const mac of proxies) add(`proxy ${mac}`, "ProxyARP", `${mac} answers ARP for many addresses.`);
    for (const machine of machines) {
      const conflict = judge(machine, scene);
      if (conflict) add(`machine ${machine.address}`, ...conflict);
    }
    for (const { address, mac } of declines) {
      const entry = within(scene.pool.subnet, toAddress(address)) && scene.book.at(toAddress(address));
      if (!entry || !isHeld(entry) || entry.mac !== mac) continue;
      add(`decline ${address}`, "AddressDeclined", `${describeOwner(entry.owner)} (${mac}) declined ${address}.`);
    }
  }
  const texts = (wanted: Reason) => [...found.values()].flatMap(([reason, text]) => (reason === wanted ? text : []));
  return Object.fromEntries(CONFLICT_REASONS.map((reason) => [reason, texts(reason).sort()])) as Conflicts;
}

function judge(
  { address, mac, first }: NonNullable<Findings["machines"]>[number],
  { pool, book, serverIP, now }: Scene,
): [Reason, string] | undefined {
  if (address === serverIP) {
    const effect = first ? ", and had it first, so agents leave ARP for it to that machine" : "";
    return ["ServerIPInUse", `${mac} uses the serverIP ${address}${effect}. DHCP goes on, but renewals may be late.`];
  }
  const at = toAddress(address);
  if (!within(pool.subnet, at)) return undefined;
  const entry = book.at(at);
  if (entry && isHeld(entry)) {
    if (entry.mac === undefined || entry.mac === mac) return undefined;
    return ["AddressInUse", `${mac} uses ${address}, which ${describeOwner(entry.owner)} holds.`];
  }
  // The last holder's lease may still run.
  if (entry && !isReusable(entry, now) && (entry.mac ?? mac) === mac) return undefined;
  return contains(pool.dynamic, at) ? ["Squatter", `${mac} uses the free address ${address}.`] : undefined;
}

/** The Conflict condition. */
export function conflictVerdict(conflicts: Conflicts | undefined): Verdict {
  const reasons = CONFLICT_REASONS.filter((reason) => conflicts?.[reason].length);
  if (!conflicts || !reasons[0]) return { ok: false, reason: "NoConflict", message: "No agent reports a conflict." };
  const parts = reasons.map((reason) => `${someOf(conflicts[reason], " ", 3)} ${REMEDIES[reason]}`);
  return { ok: true, reason: reasons[0], message: parts.join(" ") };
}

/** The Served condition, with the nodes that hear no other named in it. */
export function withIsolated(served: Verdict, nodes: string[]): Verdict {
  if (!served.ok || nodes.length === 0) return served;
  return {
    ok: true,
    reason: served.reason === "PartlyServed" ? served.reason : "NodeIsolated",
    message: `${served.message} Node ${someOf(nodes.toSorted(), ", ")}: hears no other agent on this network. Check that the switch trunks the VLAN to it, and that DHCP snooping or ARP inspection trusts its port.`,
  };
}
