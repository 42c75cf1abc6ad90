// The client's side of DHCP. It shares no code with the server, so that each checks the other.
import { formatAddress, toAddress } from "#ipam/address";
import { macBytes, macText } from "#link/mac";

export const MESSAGE_TYPES = [
  "BOOTP",
  "DISCOVER",
  "OFFER",
  "REQUEST",
  "DECLINE",
  "ACK",
  "NAK",
  "RELEASE",
  "INFORM",
] as const;
export type MessageType = (typeof MESSAGE_TYPES)[number];

export const OPTION = {
  mask: 1,
  router: 3,
  dns: 6,
  hostname: 12,
  requested: 50,
  leaseTime: 51,
  type: 53,
  server: 54,
  wanted: 55,
};

/** Offsets in an Ethernet frame whose IP header has no options. */
export const AT = {
  source: 6,
  ip: 14,
  udp: 34,
  op: 42,
  xid: 46,
  secs: 50,
  flags: 52,
  ciaddr: 54,
  yiaddr: 58,
  giaddr: 66,
  chaddr: 70,
  cookie: 278,
  options: 282,
};

const BROADCAST_MAC = "ff:ff:ff:ff:ff:ff";
const MAGIC_COOKIE = 0x63825363;
const MIN_FRAME_LENGTH = AT.op + 300;
const PAD = 0;
const END = 255;

export interface DhcpRequest {
  type: MessageType;
  mac: string;
  xid?: number;
  secs?: number;
  /** Asks for the answer by broadcast. */
  broadcast?: boolean;
  ciaddr?: string;
  giaddr?: string;
  /** Option 50. */
  requested?: string;
  /** Option 54. */
  server?: string;
  /** Any others, by code. */
  options?: Record<number, Uint8Array>;
  /** Where the frame goes; to everyone unless given. */
  to?: { mac: string; address: string };
  /** The frame's source, if it is not `mac`. */
  from?: string;
}

export interface DhcpMessage {
  type: MessageType;
  /** The frame's source and destination MACs. */
  from: string;
  to: string;
  xid: number;
  mac: string;
  /** `yiaddr`. */
  address: string;
  /** Option 54. */
  server: string | undefined;
  options: Map<number, Buffer>;
  frame: Buffer;
}

export function requestFrame(request: DhcpRequest): Buffer {
  const { mac, ciaddr = "0.0.0.0", giaddr, to = { mac: BROADCAST_MAC, address: "255.255.255.255" } } = request;
  const options = optionBytes(request);
  const frame = Buffer.alloc(Math.max(AT.options + options.length, MIN_FRAME_LENGTH));
  frame.set([...macBytes(to.mac), ...macBytes(request.from ?? mac), 0x08, 0x00]);

  frame.set([0x45, 0, 0, 0, 0, 0, 0, 0, 64, 17, 0, 0, ...octets(giaddr ?? ciaddr), ...octets(to.address)], AT.ip);
  frame.writeUInt16BE(frame.length - AT.ip, AT.ip + 2);
  frame.writeUInt16BE(checksum(frame.subarray(AT.ip, AT.udp)), AT.ip + 10);
  // The UDP checksum is optional, and left out.
  frame.set([0, giaddr ? 67 : 68, 0, 67], AT.udp);
  frame.writeUInt16BE(frame.length - AT.udp, AT.udp + 4);

  frame.set([1, 1, 6, giaddr ? 1 : 0], AT.op);
  frame.writeUInt32BE(request.xid ?? 1, AT.xid);
  frame.writeUInt16BE(request.secs ?? 0, AT.secs);
  frame.writeUInt16BE(request.broadcast ? 0x8000 : 0, AT.flags);
  frame.set(octets(ciaddr), AT.ciaddr);
  frame.set(octets(giaddr ?? "0.0.0.0"), AT.giaddr);
  frame.set(macBytes(mac), AT.chaddr);
  frame.writeUInt32BE(MAGIC_COOKIE, AT.cookie);
  frame.set(options, AT.options);
  return frame;
}

function optionBytes({ type, requested, server, options = {} }: DhcpRequest): number[] {
  const all: Record<number, Iterable<number> | "" | undefined> = {
    [OPTION.type]: [MESSAGE_TYPES.indexOf(type)],
    [OPTION.requested]: requested && octets(requested),
    [OPTION.server]: server && octets(server),
    [OPTION.wanted]: [OPTION.mask, OPTION.router, OPTION.dns, OPTION.hostname],
    ...options,
  };
  const encoded = Object.entries(all).flatMap(([code, value]) =>
    value ? [Number(code), [...value].length, ...value] : [],
  );
  return [...encoded, END];
}

function octets(address: string): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(toAddress(address));
  return bytes;
}

function checksum(header: Buffer): number {
  let sum = 0;
  for (let i = 0; i < header.length; i += 2) sum += header.readUInt16BE(i);
  return 0xffff - (sum % 0xffff);
}

export function isDhcp(bytes: Buffer, offset: number, length: number): boolean {
  return length > AT.options && bytes.readUInt32BE(offset + AT.cookie) === MAGIC_COOKIE;
}

/** Where in `bytes` the frame's value for an option starts, or -1. Its length is in the byte before. */
export function findOption(bytes: Buffer, offset: number, length: number, code: number): number {
  for (let at = offset + AT.options; at + 1 < offset + length && bytes[at] !== END; ) {
    if (bytes[at] === code) return at + 2;
    at += bytes[at] === PAD ? 1 : 2 + bytes.readUInt8(at + 1);
  }
  return -1;
}

/** Undefined unless the frame is DHCP. Of an option that is split or overloaded, only the first part is read. */
export function parseMessage(frame: Buffer): DhcpMessage | undefined {
  if (!isDhcp(frame, 0, frame.length)) return undefined;
  const options = new Map<number, Buffer>();
  for (let code = PAD + 1; code < END; code++) {
    const at = findOption(frame, 0, frame.length, code);
    if (at >= 0) options.set(code, frame.subarray(at, at + frame.readUInt8(at - 1)));
  }
  return {
    type: MESSAGE_TYPES[options.get(OPTION.type)?.[0] ?? 0] ?? "BOOTP",
    from: macText(frame, AT.source),
    to: macText(frame),
    xid: frame.readUInt32BE(AT.xid),
    mac: macText(frame, AT.chaddr),
    address: formatAddress(frame.readUInt32BE(AT.yiaddr)),
    server: options.get(OPTION.server)?.join("."),
    options,
    frame,
  };
}
