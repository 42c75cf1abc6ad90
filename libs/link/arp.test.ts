import fc from "fast-check";
import { expect, test } from "vitest";
import { toAddress } from "#ipam/address";
import * as arp from "./arp.js";
import { macBytes } from "./mac.js";

const mac = macBytes("be:27:4d:01:02:03");
const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");
const request = hex("ffffffffffff 020000000009 0806 0001 0800 06 04 0001 525400000001 c0a8000a 000000000000 c0a80002");

test.each<[string, (output: Buffer, offset: number) => number, string]>([
  [
    "a reply goes to the sender's MAC",
    (output, offset) => arp.writeArpReply(output, offset, mac, Buffer.concat([Buffer.alloc(3), request]), 3),
    "525400000001 be274d010203 0806 0001 0800 06 04 0002 be274d010203 c0a80002 525400000001 c0a8000a",
  ],
  [
    "a probe has no sender address",
    (output, offset) => arp.writeArpProbe(output, offset, mac, toAddress("192.168.0.2")),
    "ffffffffffff be274d010203 0806 0001 0800 06 04 0001 be274d010203 00000000 000000000000 c0a80002",
  ],
  [
    "an announcement asks for its own address",
    (output, offset) => arp.writeArpAnnouncement(output, offset, mac, toAddress("192.168.0.2")),
    "ffffffffffff be274d010203 0806 0001 0800 06 04 0001 be274d010203 c0a80002 000000000000 c0a80002",
  ],
])("%s, padded over what the slot held", (_name, write, want) => {
  const output = Buffer.alloc(70, 0xaa);
  expect(write(output, 5)).toBe(60);
  expect(output).toEqual(hex("aa".repeat(5) + want + "00".repeat(18) + "aa".repeat(5)));
});

test("reads fields in place, with addresses unsigned", () => {
  const input = Buffer.concat([Buffer.alloc(7), request]);
  expect(arp.isArp(input, 7, 42)).toBe(true);
  expect(arp.isArpRequest(input, 7)).toBe(true);
  expect(arp.arpSender(input, 7)).toBe(toAddress("192.168.0.10"));
  expect(arp.arpTarget(input, 7)).toBe(toAddress("192.168.0.2"));
});

test("a short frame, or one with any other preamble or operation, is not ARP", () => {
  expect(arp.isArp(request, 0, 41)).toBe(false);
  const property = fc.property(fc.integer({ min: 12, max: 21 }), fc.integer({ min: 4, max: 255 }), (at, bits) => {
    const frame = Buffer.from(request);
    frame[at] ^= bits;
    return !arp.isArp(frame, 0, frame.length);
  });
  fc.assert(property, { seed: 1 });
});
