// ARP for IPv4 over Ethernet (RFC 826), with the probes and announcements of RFC 5227. Every `offset` is that of the
// Ethernet header. Writers return the frame's length. Nothing here allocates.
import type { Address } from "#ipam/address";

/** Where the sender's MAC is, from the start of the frame. */
export const ARP_SENDER_MAC = 22;

const ETHERTYPE = 12;
const OPERATION = 20;
const SENDER_ADDRESS = 28;
const TARGET_MAC = 32;
const TARGET_ADDRESS = 38;
const LENGTH = 42;
const PADDED_LENGTH = 60;
const REQUEST = 1;
const REPLY = 2;

/** The ethertype, then the hardware and protocol types and their sizes. */
const PREAMBLE = Uint8Array.of(0x08, 0x06, 0, 1, 0x08, 0, 6, 4);
const BROADCAST = new Uint8Array(6).fill(0xff);

/** Whether the frame is a whole ARP request or reply. The readers below expect that it is. */
export function isArp(frame: Buffer, offset: number, length: number): boolean {
  if (length < LENGTH) return false;
  for (let i = 0; i < PREAMBLE.length; i++) if (frame[offset + ETHERTYPE + i] !== PREAMBLE[i]) return false;
  const operation = frame.readUInt16BE(offset + OPERATION);
  return operation === REQUEST || operation === REPLY;
}

export function isArpRequest(frame: Buffer, offset: number): boolean {
  return frame.readUInt16BE(offset + OPERATION) === REQUEST;
}

/** 0 in a probe. */
export function arpSender(frame: Buffer, offset: number): Address {
  return frame.readUInt32BE(offset + SENDER_ADDRESS);
}

export function arpTarget(frame: Buffer, offset: number): Address {
  return frame.readUInt32BE(offset + TARGET_ADDRESS);
}

/** Tells the sender of `request` that the address it asked for is at `mac`. */
export function writeArpReply(
  output: Buffer,
  offset: number,
  mac: Uint8Array,
  request: Buffer,
  requestOffset: number,
): number {
  const asked = request.readInt32BE(requestOffset + TARGET_ADDRESS);
  write(output, offset, REPLY, mac, asked, request.readInt32BE(requestOffset + SENDER_ADDRESS));
  copyMac(output, offset, request, requestOffset + ARP_SENDER_MAC);
  copyMac(output, offset + TARGET_MAC, request, requestOffset + ARP_SENDER_MAC);
  return PADDED_LENGTH;
}

/** Asks everyone who has `target`, on behalf of `sender`. */
export function writeArpRequest(
  output: Buffer,
  offset: number,
  mac: Uint8Array,
  sender: Address,
  target: Address,
): number {
  write(output, offset, REQUEST, mac, sender | 0, target | 0);
  return PADDED_LENGTH;
}

/** Asks who has `address` without entering anyone's ARP cache. */
export function writeArpProbe(output: Buffer, offset: number, mac: Uint8Array, address: Address): number {
  return writeArpRequest(output, offset, mac, 0, address);
}

/** Tells everyone that `address` is now at `mac`. */
export function writeArpAnnouncement(output: Buffer, offset: number, mac: Uint8Array, address: Address): number {
  return writeArpRequest(output, offset, mac, address, address);
}

/** The addresses are signed here: V8 allocates to pass a number of 2³¹ or more. */
function write(
  output: Buffer,
  offset: number,
  operation: number,
  mac: Uint8Array,
  sender: number,
  target: number,
): void {
  for (let i = TARGET_MAC; i < PADDED_LENGTH; i++) output[offset + i] = 0;
  copyMac(output, offset, BROADCAST, 0);
  copyMac(output, offset + 6, mac, 0);
  output.set(PREAMBLE, offset + ETHERTYPE);
  output.writeUInt16BE(operation, offset + OPERATION);
  copyMac(output, offset + ARP_SENDER_MAC, mac, 0);
  output.writeInt32BE(sender, offset + SENDER_ADDRESS);
  output.writeInt32BE(target, offset + TARGET_ADDRESS);
}

/** Buffer's own `copy` allocates a view. */
function copyMac(to: Buffer, toOffset: number, from: Uint8Array, fromOffset: number): void {
  for (let i = 0; i < 6; i++) to[toOffset + i] = from[fromOffset + i]!;
}
