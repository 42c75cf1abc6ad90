import * as configure from "./configure.js";
import { hold, isHeld } from "./hold.js";
import { findLink, type Link, listLinks } from "./links.js";
import { isPortMac, macBytes } from "./mac.js";
import { bridgeEndName, isPortOf, isTemporaryPort, temporaryIdentity } from "./names.js";
import { hostMembers, type PortPlan } from "./plan.js";
import { LinkError } from "./problem.js";

/** berth's own interface on a segment, for a PacketSocket. The host's stack receives nothing from it. */
export interface Port {
  name: string;
  /** Changes when the port is made again, and then needs a new socket. */
  index: number;
  mac: string;
  mtu: number;
  /** Whether it was there already. */
  adopted: boolean;
}

export interface TemporaryPort extends Port {
  remove(): void;
}

/** A bridge takes the lowest MAC among its members. This is the highest there is. */
const BRIDGE_END_MAC = "fe:ff:ff:ff:ff:ff";
const NO_MAC = "00:00:00:00:00:00";

/**
 * Makes the planned port, or adopts the one that is there and brings it up to date; a half-made one is made again.
 * Call it with a fresh plan after links change: it changes nothing that is right. `links` are those the plan was made
 * from. Throws a LinkError, and then leaves no new port behind.
 */
export function ensurePort(plan: PortPlan, links: readonly Link[] = listLinks()): Port {
  const found = findLink(plan.name);
  const adopted = found !== undefined && isComplete(found, plan);
  if (!adopted) removePort(plan.name);
  try {
    if (!adopted) create(plan);
    return { ...settle(plan, links), adopted };
  } catch (error) {
    if (!adopted) removePort(plan.name);
    throw error;
  }
}

/** Does nothing if the port is gone already. */
export function removePort(name: string): void {
  const port = findLink(name);
  if (!port) return;
  const end = findLink(bridgeEndName(name));
  configure.deleteLink(port);
  // The kernel wipes the MAC of a bridge that loses its last member.
  if (end?.master && end.mac && end.mac !== BRIDGE_END_MAC) {
    const bridge = findLink(end.master);
    if (bridge?.mac === NO_MAC) configure.setMac(bridge, end.mac);
  }
}

/** The names of the ports to remove: this node's that are not `wanted`, and temporary ones whose process has ended. */
export function listLeftovers(links: readonly Link[], node: string, wanted: Iterable<string>): string[] {
  const kept = new Set(wanted);
  const unwanted = links.filter((link) => isPortOf(node, link.name) && hasPortMac(link) && !kept.has(link.name));
  return [...unwanted, ...links.filter(isAbandoned)].map(({ name }) => name);
}

/**
 * Makes a port like the planned one under a name and MAC of its own, to look at a segment beside a running agent.
 * If this process ends without removing it, it becomes a leftover, which the next temporary port also clears.
 */
export function addTemporaryPort(plan: PortPlan): TemporaryPort {
  for (const { name } of listLinks().filter(isAbandoned)) removePort(name);
  const identity = temporaryIdentity();
  let release: (() => void) | undefined = hold(identity.name);
  const remove = (): void => {
    release?.();
    release = undefined;
    removePort(identity.name);
  };
  try {
    return { ...ensurePort({ ...plan, ...identity }), remove };
  } catch (error) {
    remove();
    throw error;
  }
}

function hasPortMac({ mac }: Link): boolean {
  return mac !== undefined && isPortMac(macBytes(mac), 0);
}

function isAbandoned(link: Link): boolean {
  return isTemporaryPort(link.name) && hasPortMac(link) && !isHeld(link.name);
}

function alias({ parent, vlan }: PortPlan): string {
  return `berth: DHCP on ${parent.name}${vlan ? ` VLAN ${vlan}` : ""}`;
}

/** The alias is written last, so it marks a port that was finished. */
function isComplete(port: Link, plan: PortPlan): boolean {
  if (port.kind !== plan.kind || port.mac !== plan.mac || port.alias !== alias(plan) || port.autoIpv6) return false;
  const { parent } = plan;
  // The kernel puts a macvlan on a macvlan beside it, not on top.
  if (plan.kind === "macvlan") return port.parent === (parent.kind?.startsWith("macv") ? parent.parent : parent.index);
  const end = findLink(bridgeEndName(plan.name));
  return end?.master === parent.index && !end.autoIpv6;
}

function create(plan: PortPlan): void {
  if (plan.kind === "macvlan") return configure.addMacvlan(plan.parent, plan);
  const name = bridgeEndName(plan.name);
  const before = getLink(plan.parent.index).mac;
  configure.addVeth(plan.parent, { name, mac: BRIDGE_END_MAC, mtu: plan.mtu }, plan);
  // An empty bridge takes its first member's MAC however high it is, so that member carries the bridge's own.
  if (before && before !== NO_MAC && before !== BRIDGE_END_MAC && getLink(plan.parent.index).mac === BRIDGE_END_MAC) {
    configure.setMac(getLink(name), before);
  }
}

/** Nothing comes up before the host is shielded and the VLAN is right. */
function settle(plan: PortPlan, links: readonly Link[]): Omit<Port, "adopted"> {
  const port = getLink(plan.name);
  const end = plan.kind === "veth" ? getLink(bridgeEndName(plan.name)) : undefined;
  configure.dropIngress(port);
  if (end && plan.vlan) configure.moveToVlan(end, plan.vlan, plan.parent.defaultVlan);
  if (end && end.mac !== BRIDGE_END_MAC && hostMembers(links, plan.parent).length > 0) {
    configure.setMac(end, BRIDGE_END_MAC);
  }
  for (const link of end ? [end, port] : [port]) {
    if (link.autoIpv6) configure.stopAutoIpv6(link);
    if (link.mtu !== plan.mtu) configure.setMtu(link, plan.mtu);
    if (!link.up) configure.bringUp(link, alias(plan));
  }
  // The bridge learns of a new carrier in the background, or at once if a recent kernel is asked about the link.
  if (end) findLink(end.index);
  return { name: port.name, index: port.index, mac: plan.mac, mtu: plan.mtu };
}

function getLink(which: string | number): Link {
  const link = findLink(which);
  if (link) return link;
  throw new LinkError({
    reason: "InterfaceNotFound",
    message: `interface ${which} went away while berth set up its port`,
  });
}
