// The changes that berth makes to links, one request each. Failures are LinkErrors.
import { always, INSTRUCTION_SIZE } from "./bpf.js";
import { hasCode } from "./libc.js";
import type { Link } from "./links.js";
import { macBytes } from "./mac.js";
import { attribute, NLM_F_CREATE, NLM_F_EXCL, request, text, u8, u16, u32 } from "./netlink.js";
import { attempt } from "./problem.js";
import * as rt from "./rtnetlink.js";
import { AF, IFF, IFLA, linkHeader, RTM, TCA } from "./rtnetlink.js";

interface NewLink {
  name: string;
  mac: string;
  mtu: number;
}

const INGRESS_HANDLE = 0xffff0000;
/** Priority 1, and ETH_P_ALL in network order. */
const FIRST_FOR_ALL_PROTOCOLS = 0x0001_0300;

/** Makes both ends and enslaves one, all or nothing. Both are down. */
export function addVeth(bridge: Link, inBridge: NewLink, peer: NewLink): void {
  const data = attribute(rt.VETH_INFO_PEER, linkHeader(), ...basics(peer));
  add("veth", inBridge, bridge, IFLA.MASTER, data);
}

export function addMacvlan(parent: Link, link: NewLink): void {
  add("macvlan", link, parent, IFLA.LINK, attribute(IFLA.MACVLAN_MODE, u32(rt.MACVLAN_MODE_BRIDGE)));
}

/** A veth takes its other end with it. */
export function deleteLink(link: Link): void {
  attempt({ action: `remove ${link.name}` }, () =>
    ignoring("ENODEV", () => request(RTM.DELLINK, 0, linkHeader(link.index))),
  );
}

export function setMtu(link: Link, mtu: number): void {
  set(`set the MTU of ${link.name} to ${mtu}`, linkHeader(link.index), attribute(IFLA.MTU, u32(mtu)));
}

export function setMac(link: Link, mac: string): void {
  set(`set the MAC of ${link.name}`, linkHeader(link.index), attribute(IFLA.ADDRESS, macBytes(mac)));
}

export function bringUp(link: Link, alias: string): void {
  set(`bring ${link.name} up`, linkHeader(link.index, { flags: IFF.UP }), attribute(IFLA.IFALIAS, Buffer.from(alias)));
}

export function stopAutoIpv6(link: Link): void {
  const mode = attribute(IFLA.INET6_ADDR_GEN_MODE, u8(rt.IN6_ADDR_GEN_MODE_NONE));
  set(`turn IPv6 off on ${link.name}`, linkHeader(link.index), attribute(IFLA.AF_SPEC, attribute(AF.INET6, mode)));
}

/** Makes `vlan` a bridge member's own, untagged, in place of the bridge's default. Safe to repeat. */
export function moveToVlan(member: Link, vlan: number, defaultVlan: number | undefined): void {
  const change = (type: number, flags: number, id: number): void => {
    const info = attribute(IFLA.AF_SPEC, attribute(IFLA.BRIDGE_VLAN_INFO, u16(flags, id)));
    request(type, 0, linkHeader(member.index, { family: AF.BRIDGE }), info);
  };
  attempt({ action: `put ${member.name} in VLAN ${vlan}` }, () => {
    change(RTM.SETLINK, rt.BRIDGE_VLAN_INFO_PVID | rt.BRIDGE_VLAN_INFO_UNTAGGED, vlan);
    if (defaultVlan && defaultVlan !== vlan) ignoring("ENOENT", () => change(RTM.DELLINK, 0, defaultVlan));
  });
}

/** Drops every incoming frame after packet sockets have seen it, and before the host's stack does. Safe to repeat. */
export function dropIngress({ name, index }: Link): void {
  const action = `shield the host from ${name}`;
  const qdisc = [u32(0, index, INGRESS_HANDLE, rt.TC_H_INGRESS, 0), attribute(TCA.KIND, text("ingress"))];
  attempt({ action, module: "sch_ingress" }, () =>
    ignoring("EEXIST", () => request(RTM.NEWQDISC, NLM_F_CREATE | NLM_F_EXCL, ...qdisc)),
  );
  // A program that returns the verdict itself needs none of the modules for tc actions.
  const program = always(rt.TC_ACT_SHOT);
  const filter = [
    u32(0, index, 1, INGRESS_HANDLE, FIRST_FOR_ALL_PROTOCOLS),
    attribute(TCA.KIND, text("bpf")),
    attribute(
      TCA.OPTIONS,
      attribute(TCA.BPF_OPS_LEN, u16(program.length / INSTRUCTION_SIZE)),
      attribute(TCA.BPF_OPS, program),
      attribute(TCA.BPF_FLAGS, u32(rt.TCA_BPF_FLAG_ACT_DIRECT)),
    ),
  ];
  attempt({ action, module: "cls_bpf" }, () =>
    ignoring("EEXIST", () => request(RTM.NEWTFILTER, NLM_F_CREATE | NLM_F_EXCL, ...filter)),
  );
}

function add(kind: string, link: NewLink, parent: Link, relation: number, data: Buffer): void {
  const info = attribute(IFLA.LINKINFO, attribute(IFLA.INFO_KIND, text(kind)), attribute(IFLA.INFO_DATA, data));
  const parts = [linkHeader(), ...basics(link), attribute(relation, u32(parent.index)), info];
  attempt({ action: `add a ${kind} to ${parent.name}`, module: kind }, () =>
    request(RTM.NEWLINK, NLM_F_CREATE | NLM_F_EXCL, ...parts),
  );
}

function basics({ name, mac, mtu }: NewLink): Buffer[] {
  return [attribute(IFLA.IFNAME, text(name)), attribute(IFLA.ADDRESS, macBytes(mac)), attribute(IFLA.MTU, u32(mtu))];
}

function set(action: string, ...parts: Buffer[]): void {
  attempt({ action }, () => request(RTM.SETLINK, 0, ...parts));
}

function ignoring(code: string, run: () => unknown): void {
  try {
    run();
  } catch (error) {
    if (!hasCode(error, code)) throw error;
  }
}
