import { writeArpProbe } from "./arp.js";
import { macBytes } from "./mac.js";

export const GUEST_MAC = "52:54:00:00:00:01";

export function probeFrame(address: number, mac = GUEST_MAC): Buffer {
  const frame = Buffer.alloc(60);
  writeArpProbe(frame, 0, macBytes(mac), address);
  return frame;
}

/** A broadcast IPv4 frame with only the fields that a filter reads. */
export function ipFrame({ port = 67, protocol = 17, headerWords = 5, fragment = 0, length = 342 } = {}): Buffer {
  const frame = Buffer.alloc(length).fill(0xff, 0, 6);
  frame.set(macBytes(GUEST_MAC), 6);
  frame.writeUInt16BE(0x0800, 12);
  frame[14] = 0x40 + headerWords;
  frame.writeUInt16BE(length - 14, 16);
  frame.writeUInt16BE(fragment, 20);
  frame[23] = protocol;
  frame.writeUInt16BE(port, 14 + headerWords * 4 + 2);
  return frame;
}

export function tagged(frame: Buffer, tag: number, protocol = 0x8100): Buffer {
  const header = Buffer.of(protocol >> 8, protocol & 255, tag >> 8, tag & 255);
  return Buffer.concat([frame.subarray(0, 12), header, frame.subarray(12)]);
}
