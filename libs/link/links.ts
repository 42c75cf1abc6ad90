import { constants } from "node:os";
import type { Address } from "#ipam/address";
import { AF_NETLINK, bind, check, hasCode, lastErrno, openSocket, recv } from "./libc.js";
import { macText } from "./mac.js";
import { attribute, dump, readAttributes, readText, request, text, u32 } from "./netlink.js";
import { whenReadable } from "./poll.js";
import {
  AF,
  ARPHRD_ETHER,
  IFA_LOCAL,
  IFF,
  IFLA,
  IN6_ADDR_GEN_MODE_NONE,
  linkHeader,
  RTEXT_FILTER_SKIP_STATS,
  RTM,
  RTMGRP_IPV4_IFADDR,
  RTMGRP_LINK,
} from "./rtnetlink.js";

/** A network interface of this host. */
export interface Link {
  name: string;
  index: number;
  /** "bridge", "veth", "bond" and so on. A physical interface has none. */
  kind?: string;
  /** Lower case with colons. Only Ethernet interfaces have one. */
  mac?: string;
  mtu: number;
  /** The index of the bridge or bond that it is enslaved to. */
  master?: number;
  /** The index of a veth's other end, or of the interface under a macvlan or VLAN. */
  parent?: number;
  up: boolean;
  carrier: boolean;
  /** Whether it is a bridge that filters VLANs. */
  vlanFiltering: boolean;
  /** The VLAN that a bridge puts new members in. */
  defaultVlan?: number;
  /** Whether the kernel gives it an IPv6 link-local address when it comes up. */
  autoIpv6: boolean;
  alias?: string;
}

export interface LinkAddress {
  /** The index of the link that has the address. */
  index: number;
  address: Address;
  prefixLength: number;
}

const NO_STATS = attribute(IFLA.EXT_MASK, u32(RTEXT_FILTER_SKIP_STATS));
const NOTICES_PER_WAKE = 1024;

export function listLinks(): Link[] {
  return dump(RTM.GETLINK, linkHeader(), NO_STATS).map(readLink);
}

/** One link, by name or index, without the cost of listing all. */
export function findLink(which: string | number): Link | undefined {
  const selector =
    typeof which === "number" ? [linkHeader(which)] : [linkHeader(), attribute(IFLA.IFNAME, text(which))];
  try {
    return request(RTM.GETLINK, 0, ...selector, NO_STATS).map(readLink)[0];
  } catch (error) {
    // ERANGE: a name too long for any interface to have.
    if (hasCode(error, "ENODEV", "ERANGE")) return undefined;
    throw error;
  }
}

/** The host's IPv4 addresses. */
export function listAddresses(): LinkAddress[] {
  return dump(RTM.GETADDR, u32(AF.INET, 0)).flatMap((body) => {
    const address = readAttributes(body, 8).get(IFA_LOCAL)?.readUInt32BE();
    return address === undefined ? [] : [{ index: body.readUInt32LE(4), address, prefixLength: body.readUInt8(1) }];
  });
}

/**
 * Calls `onChange` after links come, go or change, once for a burst, until the function returned is called.
 * It does not say what changed: list the links again. So nothing is lost when the kernel's queue overflows.
 */
export function watchLinks(
  onChange: () => void,
  onError: (error: unknown) => void,
  { addresses = false } = {},
): () => void {
  const address = u32(AF_NETLINK, 0, RTMGRP_LINK | (addresses ? RTMGRP_IPV4_IFADDR : 0));
  const fd = openSocket(AF_NETLINK, (fd) => check("netlink bind", bind(fd, address, address.length)));
  const discarded = Buffer.alloc(1);
  const read = (): void => {
    for (let i = 0; i < NOTICES_PER_WAKE; i++) {
      if (recv(fd, discarded, 1, 0) < 0 && lastErrno() !== constants.errno.ENOBUFS) break;
    }
    onChange();
  };
  return whenReadable(fd, read, onError);
}

function readLink(body: Buffer): Link {
  const attributes = readAttributes(body, 16);
  const info = readAttributes(attributes.get(IFLA.LINKINFO));
  const kind = readText(info.get(IFLA.INFO_KIND));
  const bridge = readAttributes(kind === "bridge" ? info.get(IFLA.INFO_DATA) : undefined);
  const ipv6 = readAttributes(readAttributes(attributes.get(IFLA.AF_SPEC)).get(AF.INET6));
  const address = attributes.get(IFLA.ADDRESS);
  const flags = body.readUInt32LE(8);
  return {
    name: readText(attributes.get(IFLA.IFNAME)) ?? "",
    index: body.readUInt32LE(4),
    kind,
    mac: address && body.readUInt16LE(2) === ARPHRD_ETHER ? macText(address) : undefined,
    mtu: attributes.get(IFLA.MTU)?.readUInt32LE() ?? 0,
    master: attributes.get(IFLA.MASTER)?.readUInt32LE(),
    parent: attributes.get(IFLA.LINK)?.readUInt32LE(),
    up: (flags & IFF.UP) !== 0,
    carrier: (flags & IFF.LOWER_UP) !== 0,
    vlanFiltering: bridge.get(IFLA.BR_VLAN_FILTERING)?.[0] === 1,
    defaultVlan: bridge.get(IFLA.BR_VLAN_DEFAULT_PVID)?.readUInt16LE() || undefined,
    autoIpv6: (ipv6.get(IFLA.INET6_ADDR_GEN_MODE)?.[0] ?? IN6_ADDR_GEN_MODE_NONE) !== IN6_ADDR_GEN_MODE_NONE,
    alias: readText(attributes.get(IFLA.IFALIAS)),
  };
}
