// The Ethernet, IPv4 and UDP headers around a DHCP message. Every `at` is the offset of the Ethernet header.
import type { Address } from "#ipam/address";
import { type Mac, readMac, writeMac } from "./mac.js";

export const BROADCAST_ADDRESS: Address = 0xffffffff;
export const ETHERNET_HEADER = 14;
const IP_HEADER = 20;
const UDP_HEADER = 8;
/** Where the message starts in a frame that berth writes. */
export const HEADERS = ETHERNET_HEADER + IP_HEADER + UDP_HEADER;

const IPV4 = 0x0800;
const UDP = 17;
const TTL = 64;
const FRAGMENT_BITS = 0x3fff;

/** Who a frame is from and to, at each layer. */
export class Envelope {
  sourceMac: Mac = 0;
  targetMac: Mac = 0;
  source: Address = 0;
  target: Address = 0;
  sourcePort = 0;
  targetPort = 0;
  /** Where the UDP payload of the frame last opened starts and ends. */
  start = 0;
  end = 0;

  /** Reads the headers. Checksums are not verified: a local guest leaves them to hardware that it never reaches. */
  open(frame: Buffer, at: number, length: number): "Malformed" | "Fragment" | undefined {
    const ip = at + ETHERNET_HEADER;
    if (length < HEADERS || frame.readUInt16BE(ip - 2) !== IPV4) return "Malformed";
    if (frame[ip]! >> 4 !== 4 || frame[ip + 9] !== UDP) return "Malformed";
    if (frame.readUInt16BE(ip + 6) & FRAGMENT_BITS) return "Fragment";
    const udp = ip + (frame[ip]! & 15) * 4;
    const ipEnd = ip + frame.readUInt16BE(ip + 2);
    if (udp < ip + IP_HEADER || udp + UDP_HEADER > ipEnd || ipEnd > at + length) return "Malformed";
    this.start = udp + UDP_HEADER;
    this.end = udp + frame.readUInt16BE(udp + 4);
    if (this.end < this.start || this.end > ipEnd) return "Malformed";
    this.targetMac = readMac(frame, at);
    this.sourceMac = readMac(frame, at + 6);
    this.source = frame.readUInt32BE(ip + 12);
    this.target = frame.readUInt32BE(ip + 16);
    this.sourcePort = frame.readUInt16BE(udp);
    this.targetPort = frame.readUInt16BE(udp + 2);
    return undefined;
  }

  /** Writes the headers in front of a payload that is already at `at + HEADERS`. Returns the frame's length. */
  seal(frame: Buffer, at: number, payloadLength: number): number {
    const ip = at + ETHERNET_HEADER;
    const udp = ip + IP_HEADER;
    const udpLength = UDP_HEADER + payloadLength;
    writeMac(frame, at, this.targetMac);
    writeMac(frame, at + 6, this.sourceMac);
    frame.writeUInt16BE(IPV4, ip - 2);

    frame.writeUInt16BE(0x4500, ip);
    frame.writeUInt16BE(IP_HEADER + udpLength, ip + 2);
    frame.writeUInt32BE(0, ip + 4);
    frame.writeUInt32BE((TTL << 24) | (UDP << 16), ip + 8);
    frame.writeUInt32BE(this.source, ip + 12);
    frame.writeUInt32BE(this.target, ip + 16);
    frame.writeUInt16BE(checksum(frame, ip, udp, 0), ip + 10);

    frame.writeUInt16BE(this.sourcePort, udp);
    frame.writeUInt16BE(this.targetPort, udp + 2);
    frame.writeUInt16BE(udpLength, udp + 4);
    frame.writeUInt16BE(0, udp + 6);
    // The pseudo-header's two addresses lie just before the UDP header. A checksum of 0 would mean "none".
    frame.writeUInt16BE(checksum(frame, ip + 12, udp + udpLength, UDP + udpLength) || 0xffff, udp + 6);
    return HEADERS + payloadLength;
  }
}

/** RFC 1071. */
function checksum(bytes: Buffer, from: number, to: number, initial: number): number {
  let sum = initial;
  let i = from;
  for (; i + 1 < to; i += 2) sum += (bytes[i]! << 8) | bytes[i + 1]!;
  if (i < to) sum += bytes[i]! << 8;
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >>> 16);
  return sum ^ 0xffff;
}
