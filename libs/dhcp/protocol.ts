// The numbers of RFC 2131 and RFC 2132.

export const SERVER_PORT = 67;
export const CLIENT_PORT = 68;

/** Offsets into a DHCP message. */
export const FIELD = {
  op: 0,
  htype: 1,
  hlen: 2,
  hops: 3,
  xid: 4,
  secs: 8,
  flags: 10,
  ciaddr: 12,
  yiaddr: 16,
  siaddr: 20,
  giaddr: 24,
  chaddr: 28,
  sname: 44,
  file: 108,
  cookie: 236,
  options: 240,
} as const;

export const BOOTREQUEST = 1;
export const BOOTREPLY = 2;
/** `htype` and `hlen` together. */
export const ETHERNET = 0x0106;
export const BROADCAST_FLAG = 0x8000;
export const MAGIC_COOKIE = 0x63825363;
/** Relays may drop anything shorter (RFC 1542). */
export const MIN_MESSAGE = 300;
/** The IP datagram that every client must accept. */
export const MIN_DATAGRAM = 576;
export const MAX_DATAGRAM = 1500;
export const INFINITE_LEASE = 0xffffffff;

export const OPTION = {
  pad: 0,
  subnetMask: 1,
  router: 3,
  dns: 6,
  hostname: 12,
  domainName: 15,
  mtu: 26,
  ntp: 42,
  requestedAddress: 50,
  leaseTime: 51,
  overload: 52,
  messageType: 53,
  serverId: 54,
  parameterList: 55,
  message: 56,
  maxSize: 57,
  renewalTime: 58,
  rebindingTime: 59,
  vendorClass: 60,
  clientId: 61,
  tftpServer: 66,
  bootFile: 67,
  userClass: 77,
  relayInfo: 82,
  architecture: 93,
  domainSearch: 119,
  routes: 121,
  microsoftRoutes: 249,
  end: 255,
} as const;

/** The bits of option 52. */
export const OVERLOAD_FILE = 1;
export const OVERLOAD_SNAME = 2;

/** Option 53 is a place in this list, counted from 1. */
export const MESSAGE_TYPES = ["DISCOVER", "OFFER", "REQUEST", "DECLINE", "ACK", "NAK", "RELEASE", "INFORM"] as const;
export type MessageType = (typeof MESSAGE_TYPES)[number];
