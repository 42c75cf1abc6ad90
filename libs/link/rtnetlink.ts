// Names and numbers from the kernel's rtnetlink.h, if_link.h, if_addr.h, if_bridge.h, veth.h and pkt_cls.h.
import { u32 } from "./netlink.js";

export const RTM = {
  NEWLINK: 16,
  DELLINK: 17,
  GETLINK: 18,
  SETLINK: 19,
  GETADDR: 22,
  NEWQDISC: 36,
  NEWTFILTER: 44,
} as const;
export const IFLA = {
  ADDRESS: 1,
  IFNAME: 3,
  MTU: 4,
  LINK: 5,
  MASTER: 10,
  LINKINFO: 18,
  IFALIAS: 20,
  AF_SPEC: 26,
  EXT_MASK: 29,
  INFO_KIND: 1,
  INFO_DATA: 2,
  INET6_ADDR_GEN_MODE: 8,
  BR_VLAN_FILTERING: 7,
  BR_VLAN_DEFAULT_PVID: 39,
  BRIDGE_VLAN_INFO: 2,
  MACVLAN_MODE: 1,
} as const;
export const TCA = { KIND: 1, OPTIONS: 2, BPF_OPS_LEN: 4, BPF_OPS: 5, BPF_FLAGS: 8 } as const;
export const AF = { INET: 2, BRIDGE: 7, INET6: 10 } as const;
export const IFF = { UP: 0x1, LOWER_UP: 0x10000 } as const;
export const ARPHRD_ETHER = 1;
export const BRIDGE_VLAN_INFO_PVID = 2;
export const BRIDGE_VLAN_INFO_UNTAGGED = 4;
export const IFA_LOCAL = 2;
export const IN6_ADDR_GEN_MODE_NONE = 1;
export const MACVLAN_MODE_BRIDGE = 4;
export const RTEXT_FILTER_SKIP_STATS = 8;
export const RTMGRP_IPV4_IFADDR = 0x10;
export const RTMGRP_LINK = 1;
export const TC_ACT_SHOT = 2;
export const TC_H_INGRESS = 0xfffffff1;
export const TCA_BPF_FLAG_ACT_DIRECT = 1;
export const VETH_INFO_PEER = 1;

/** struct ifinfomsg, which starts every message about a link. It turns `flags` on and leaves the others. */
export function linkHeader(index = 0, { family = 0, flags = 0 } = {}): Buffer {
  return u32(family, index, flags, flags);
}
