import fc from "fast-check";
import { expect, test } from "vitest";
import { formatAddress } from "#ipam/address";
import { buildRequest } from "./client.js";
import { checksumsHold, frameOf, serve } from "./exchange.fixture.js";
import { HEADERS } from "./frame.js";
import { formatMac } from "./mac.js";
import { Message } from "./message.js";
import { FIELD, MESSAGE_TYPES } from "./protocol.js";

const message = new Message();
const read = (frame) => message.read(frame, 0, frame.length);
const OPTIONS = HEADERS + FIELD.options;

/** A DISCOVER with no option but its type, and with bytes written over it at each offset. */
function patched(patches) {
  const frame = frameOf({ parameters: [] });
  for (const [at, bytes] of Object.entries(patches)) frame.set(bytes, Number(at));
  return frame;
}

test.each([
  ["a wrong UDP checksum", { 40: [0xde, 0xad] }, undefined],
  ["the don't-fragment bit", { 20: [0x40] }, undefined],
  ["padding between options", { [OPTIONS]: [0, 0, 53, 1, 1, 0, 255] }, undefined],
  ["no end mark", { [OPTIONS + 3]: [0] }, undefined],
  ["junk after the end mark", { [OPTIONS + 4]: [12, 255] }, undefined],
  ["IPv6", { 12: [0x86, 0xdd] }, "Malformed"],
  ["TCP", { 23: [6] }, "Malformed"],
  ["a short IP header", { 14: [0x44] }, "Malformed"],
  ["an IP length past the frame", { 16: [5, 0] }, "Malformed"],
  ["a UDP length past the datagram", { 38: [5, 0] }, "Malformed"],
  ["a message shorter than its fixed fields", { 38: [0, 100] }, "Malformed"],
  ["a first fragment", { 20: [0x20] }, "Fragment"],
  ["InfiniBand", { [HEADERS + 1]: [32, 0] }, "NotEthernet"],
  ["no cookie", { [HEADERS + FIELD.cookie]: [0] }, "Bootp"],
  ["no message type", { [OPTIONS]: [255] }, "Bootp"],
  ["a lease query", { [OPTIONS + 2]: [10] }, "UnsupportedType"],
  ["an option that runs past the end", { [OPTIONS + 3]: [12, 200] }, "Malformed"],
  ["half a server identifier", { [OPTIONS + 3]: [54, 2, 10, 0, 255] }, "Malformed"],
])("%s", (_name, patches, fault) => {
  expect(read(patched(patches))).toBe(fault);
});

test("IP options and an Ethernet trailer are stepped over", () => {
  const plain = frameOf({});
  const frame = Buffer.concat([plain.subarray(0, 34), Buffer.of(1, 1, 1, 0), plain.subarray(34), Buffer.alloc(9, 7)]);
  frame[14] = 0x46;
  frame.writeUInt16BE(plain.readUInt16BE(16) + 4, 16);
  expect(read(frame)).toBeUndefined();
  expect(message.xid).toBe(0xfeedbeef);
});

test.each([
  [0, "ab"],
  [1, "abc"],
  [2, "abd"],
  [3, "abcd"],
])("with overload %i, pieces are joined from options, file and sname in that order", (overload, joined) => {
  const frame = patched({
    [OPTIONS + 3]: [12, 1, 0x61, 52, 1, overload, 12, 1, 0x62, 255],
    [HEADERS + FIELD.file]: [12, 1, 0x63, 255],
    [HEADERS + FIELD.sname]: [12, 1, 0x64, 255],
  });
  expect(read(frame)).toBeUndefined();
  expect(String(message.options.toMap().get(12))).toBe(joined);
});

test("a request reads back as it was built", () => {
  const uint32 = fc.integer({ min: 0, max: 2 ** 32 - 1 });
  const requests = fc.record({
    type: fc.constantFrom(...MESSAGE_TYPES),
    chaddr: fc.integer({ min: 0, max: 2 ** 48 - 1 }),
    xid: uint32,
    ciaddr: uint32,
    requested: uint32,
    options: fc.dictionary(
      fc.integer({ min: 60, max: 254 }).map(String),
      fc.uint8Array({ maxLength: 290, size: "max" }),
      {
        maxKeys: 4,
      },
    ),
  });
  const roundTrip = ({ options, ...fields }) => {
    const { chaddr, ciaddr, requested } = fields;
    const text = { mac: formatMac(chaddr), ciaddr: formatAddress(ciaddr), requested: formatAddress(requested) };
    const frame = buildRequest({ ...fields, ...text, options });
    expect(read(frame)).toBeUndefined();
    expect(checksumsHold(frame)).toBe(true);
    expect(message).toMatchObject(fields);
    const found = message.options.toMap();
    for (const [code, value] of Object.entries(options)) expect(found.get(Number(code))).toEqual(Buffer.from(value));
  };
  fc.assert(fc.property(requests, roundTrip), { seed: 1, numRuns: 300 });
});

test("any bytes get a verdict, and any answer is a sound frame", () => {
  const valid = frameOf({ maxSize: 1500, options: { 61: Buffer.alloc(20, 1), 82: Buffer.alloc(300, 2) } });
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(0, 1, 3, 50, 52, 53, 54, 55, 57, 61, 82, 255));
  const place = fc.oneof(fc.nat(valid.length - 1), fc.integer({ min: OPTIONS, max: OPTIONS + 45 }));
  const damaged = fc.array(fc.tuple(place, byte), { maxLength: 6 }).map((edits) => {
    const frame = Buffer.from(valid);
    for (const [at, value] of edits) frame[at] = value;
    return frame;
  });
  const cut = fc.nat(valid.length).map((length) => valid.subarray(0, length));
  const noise = fc.uint8Array({ maxLength: 700, size: "max" }).map((bytes) => Buffer.from(bytes));
  const verdicts = new Set();
  const survives = (input) => {
    const { verdict, frame, reply } = serve(input);
    verdicts.add(verdict);
    if (frame) expect([reply.type, checksumsHold(frame), frame.length <= 1514]).toEqual([verdict, true, true]);
  };
  fc.assert(fc.property(fc.oneof(damaged, damaged, cut, noise), survives), { seed: 1, numRuns: 5000 });
  expect([...verdicts]).toEqual(expect.arrayContaining(["OFFER", "Malformed", "Bootp", "NoAddress"]));
});
