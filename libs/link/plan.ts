import type { Link } from "./links.js";
import { isBridgeEndName, portIdentity } from "./names.js";
import type { Problem, Reason } from "./problem.js";

/** A layer 2 network, as this host reaches it. A `vlan` of 0 means none. */
export interface Segment {
  interface: string;
  vlan?: number | undefined;
}

export interface PortPlan {
  kind: "veth" | "macvlan";
  name: string;
  mac: string;
  mtu: number;
  /** The bridge that a veth joins, or the interface under a macvlan. Guests are reached only while it is up. */
  parent: Link;
  vlan?: number | undefined;
}

export type Planned = { plan: PortPlan; problem?: undefined } | { plan?: undefined; problem: Problem };

const MAX_VLAN = 4094;
const NAMES_SHOWN = 8;

/** Decides which port gives `node` a place on `segment`, or why none can. */
export function planPort(links: readonly Link[], node: string, segment: Segment): Planned {
  const vlan = segment.vlan || undefined;
  if (vlan !== undefined && !(Number.isInteger(vlan) && vlan > 0 && vlan <= MAX_VLAN)) {
    return refuse("InvalidVlan", `there is no VLAN ${vlan}: use 1 to ${MAX_VLAN}, or leave the VLAN out`);
  }
  const named = links.find((link) => link.name === segment.interface);
  if (!named) {
    return refuse(
      "InterfaceNotFound",
      `this node has no interface ${segment.interface}: create it, name another${candidates(links)}, ` +
        "or leave the node out with the pool's nodeSelector",
    );
  }
  const parent = topOf(links, named);
  const { name } = parent;
  if (parent.kind === "openvswitch") {
    return refuse(
      "UnsupportedInterface",
      `${named.name} belongs to Open vSwitch, which berth cannot join: name a Linux bridge or a plain interface`,
    );
  }
  if (!parent.mac) {
    return refuse("UnsupportedInterface", `${name} is not Ethernet: name a bridge or an Ethernet interface`);
  }
  const identity = portIdentity(node, segment.interface, vlan);
  if (parent.kind !== "bridge") {
    if (!vlan) return { plan: { kind: "macvlan", ...identity, mtu: parent.mtu, parent } };
    return refuse(
      "VlanNeedsBridge",
      `VLAN ${vlan} needs a bridge, and ${name} is not in one: name a bridge that filters VLANs, ` +
        `or name a VLAN interface such as ${name}.${vlan} and leave the VLAN out`,
    );
  }
  if (vlan && !parent.vlanFiltering) {
    return refuse(
      "VlanFilteringOff",
      `bridge ${name} does not filter VLANs, so it has no VLAN ${vlan}: leave the VLAN out, ` +
        `or run "ip link set ${name} type bridge vlan_filtering 1" once its members have their VLANs`,
    );
  }
  if (!vlan && parent.vlanFiltering && !parent.defaultVlan) {
    return refuse("NoDefaultVlan", `bridge ${name} filters VLANs and has no default one: give the guests' VLAN`);
  }
  return { plan: { kind: "veth", ...identity, mtu: vethMtu(links, parent), parent, vlan } };
}

/** For a log line or a dry run. */
export function describePlan({ kind, name, mac, mtu, parent, vlan }: PortPlan): string {
  const place = `${kind === "veth" ? "bridge " : ""}${parent.name}${vlan ? ` in VLAN ${vlan}` : ""}`;
  return `${kind} ${name} (${mac}, MTU ${mtu}) on ${place}`;
}

/** What is in a bridge, apart from berth's ports. */
export function hostMembers(links: readonly Link[], bridge: Link): Link[] {
  return links.filter((link) => link.master === bridge.index && !isBridgeEndName(link.name));
}

/** An enslaved interface hands its frames to its master. One in a VRF does not. */
function topOf(links: readonly Link[], link: Link): Link {
  const master = links.find(({ index }) => index === link.master);
  return master && master.kind !== "vrf" ? topOf(links, master) : link;
}

/** A bridge takes its smallest member's MTU, so a port that only copied it would hold it down when the others rise. */
function vethMtu(links: readonly Link[], bridge: Link): number {
  const others = hostMembers(links, bridge).map(({ mtu }) => mtu);
  return others.length > 0 ? Math.max(bridge.mtu, Math.min(...others)) : bridge.mtu;
}

function candidates(links: readonly Link[]): string {
  const names = links
    .filter(({ kind, mac, master }) => mac && !master && [undefined, "bridge", "bond", "vlan"].includes(kind))
    .map(({ name }) => name)
    .sort();
  return names.length > 0 ? ` (such as ${names.slice(0, NAMES_SHOWN).join(", ")})` : "";
}

function refuse(reason: Reason, message: string): Planned {
  return { problem: { reason, message } };
}
