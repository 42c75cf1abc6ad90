import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ADDRESS, CLIENT, checksumsHold, exchange, PORT, SERVER } from "./exchange.fixture.js";
import { HEADERS } from "./frame.js";
import { FIELD } from "./protocol.js";

const ROUTER_MAC = "02:00:00:00:00:fe";
const NONE = "0.0.0.0";
const EVERYONE = { mac: "ff:ff:ff:ff:ff:ff", address: "255.255.255.255", port: 68 };
const TO_CLIENT = { mac: CLIENT, address: ADDRESS, port: 68 };
const RELAYED = { giaddr: "192.168.48.1", from: { mac: ROUTER_MAC } };
const TO_RELAY = { mac: ROUTER_MAC, address: "192.168.48.1", port: 67 };

const custom = (code, size) => ({ code, hex: Buffer.alloc(size, code).toString("hex") });
const codesOf = ({ reply }) => [...reply.options.keys()];

describe("fields and addressing", () => {
  test.each([
    ["an offer", {}, { address: ADDRESS, to: TO_CLIENT, broadcast: false }],
    ["the broadcast flag", { broadcast: true }, { to: EVERYONE, broadcast: true }],
    ["a frame from another source", { from: { mac: ROUTER_MAC } }, { to: TO_CLIENT }],
    ["a DISCOVER with ciaddr", { ciaddr: ADDRESS }, { ciaddr: NONE, to: TO_CLIENT }],
    ["a renewal", { type: "REQUEST", ciaddr: ADDRESS, broadcast: true }, { ciaddr: ADDRESS, to: TO_CLIENT }],
    [
      "a renewal through a router",
      { type: "REQUEST", ciaddr: ADDRESS, from: { mac: ROUTER_MAC } },
      { to: { ...TO_CLIENT, mac: ROUTER_MAC } },
    ],
    ["a NAK", { type: "REQUEST", ciaddr: "192.168.48.9" }, { address: NONE, ciaddr: NONE, to: EVERYONE }],
    ["a relay", { ...RELAYED, broadcast: true }, { giaddr: RELAYED.giaddr, to: TO_RELAY, broadcast: true }],
    ["a relayed NAK", { ...RELAYED, type: "REQUEST", requested: "192.168.48.9" }, { to: TO_RELAY, broadcast: true }],
    ["an INFORM", { type: "INFORM", ciaddr: ADDRESS }, { type: "ACK", address: NONE, to: TO_CLIENT }],
    ["an INFORM with no address", { type: "INFORM" }, { to: EVERYONE }],
  ])("%s", (_name, fields, expected) => {
    const { reply, frame } = exchange(fields);
    const from = { mac: PORT, address: SERVER, port: 67 };
    expect(reply).toMatchObject({ mac: CLIENT, xid: 0xfeedbeef, serverId: SERVER, from, length: 300, ...expected });
    expect(checksumsHold(frame)).toBe(true);
    expect(frame.subarray(HEADERS + FIELD.sname, HEADERS + FIELD.cookie)).toEqual(Buffer.alloc(192));
    expect(frame.subarray(frame.lastIndexOf(255) + 1).every((byte) => byte === 0)).toBe(true);
  });

  test("a forced broadcast does not bypass a relay", () => {
    expect(exchange({ type: "REQUEST", ciaddr: ADDRESS }, { broadcast: true }).reply.to).toEqual(EVERYONE);
    expect(exchange(RELAYED, { broadcast: true }).reply.to).toEqual(TO_RELAY);
  });
});

describe("values", () => {
  const route = { to: "10.99.0.0/16", via: "192.168.48.254" };
  test.each([
    ["the mask", { cidr: "192.168.48.0/22" }, 1, "fffffc00"],
    ["name servers", { dns: ["1.1.1.1", "8.8.4.4"] }, 6, "0101010108080404"],
    ["no name servers", { dns: [] }, 6, undefined],
    ["a domain with a root dot", { domainName: "a.b." }, 15, "612e62"],
    ["an MTU above the port's", { mtu: 3450 }, 26, "0d7a"],
    ["T1", { leaseTime: 86400 }, 58, "0000a8c0"],
    ["T2", { leaseTime: 86400 }, 59, "00012750"],
    ["an infinite lease", { leaseTime: 0xffffffff }, 51, "ffffffff"],
    ["no T1 for an infinite lease", { leaseTime: 0xffffffff }, 58, undefined],
    [
      "RFC 3397's own example",
      { domainSearch: ["eng.apple.com.", "marketing.apple.com"] },
      119,
      "03656e67056170706c6503636f6d00096d61726b6574696e67c004",
    ],
    ["a route, and the default", { routes: [route] }, 121, "100a63c0a830fe00c0a83001"],
    ["the same for Windows", { routes: [route] }, 249, "100a63c0a830fe00c0a83001"],
    ["the router beside routes", { routes: [route] }, 3, "c0a83001"],
    [
      "routes with no router",
      { routes: [{ to: "10.0.0.128/25", via: NONE }], router: undefined },
      121,
      "190a00008000000000",
    ],
    ["a default route of its own", { routes: [{ ...route, to: "0.0.0.0/0" }] }, 121, "00c0a830fe"],
    ["no routes", {}, 121, undefined],
    ["an empty custom option", { options: [{ code: 224, hex: "" }] }, 224, ""],
  ])("%s", (_name, config, code, hex) => {
    expect(exchange({}, { config }).reply.options.get(code)?.toString("hex")).toBe(hex);
  });
});

describe("which options, in which order", () => {
  const config = { dns: ["1.1.1.1"], mtu: 1400 };
  const echoed = { 82: Buffer.of(1, 1, 9), 61: Buffer.of(1, 2, 3) };

  test.each([
    [
      "the client's order, mask before router",
      { parameters: [12, 3, 26, 3, 1] },
      [53, 54, 51, 58, 59, 1, 12, 3, 26, 6],
    ],
    ["echoes, the relay's last", { parameters: [], options: echoed }, [53, 54, 51, 58, 59, 1, 61, 3, 6, 26, 12, 82]],
    ["no lease for INFORM", { type: "INFORM", ciaddr: ADDRESS }, [53, 54, 1, 3, 6, 12, 26]],
    ["no settings in a NAK", { type: "REQUEST", requested: "10.0.0.1", options: echoed }, [53, 54, 56, 61, 82]],
  ])("%s", (_name, fields, codes) => {
    expect(codesOf(exchange(fields, { config }))).toEqual(codes);
  });
});

describe("size", () => {
  const options = [custom(224, 200), custom(225, 200), custom(226, 100)];

  test("what is asked for goes first, and only that is overloaded", () => {
    const plain = exchange({ parameters: [225] }, { config: { options } });
    expect(codesOf(plain).filter((code) => code > 200 || code === 52)).toEqual([225]);
    const spilled = exchange({ parameters: [225, 224, 226] }, { config: { options } });
    expect(codesOf(spilled).filter((code) => code > 200 || code === 52)).toEqual([225, 52, 226]);
    expect(spilled.reply.options.get(52)).toEqual(Buffer.of(1));
    expect([plain.omitted, spilled.omitted]).toEqual([0, 1]);
  });

  test.each([
    ["the client's maximum", 1500, {}, {}, true],
    ["a maximum below the legal minimum", 300, {}, {}, false],
    ["the pool's MTU", 1500, { mtu: 600 }, {}, false],
    ["the port's MTU", 1500, {}, { mtu: 600 }, false],
  ])("%s", (_name, maxSize, config, setup, fits) => {
    const { reply } = exchange({ maxSize }, { config: { options, ...config }, ...setup });
    expect(reply.options.has(224)).toBe(true);
    expect(reply.options.has(225)).toBe(fits);
  });

  test("a relay's option that cannot fit is left out, not cut", () => {
    const { reply, omitted } = exchange({ ...RELAYED, options: { 82: Buffer.alloc(400, 1) } });
    expect([reply.options.has(82), reply.options.has(3), omitted]).toEqual([false, true, 1]);
  });

  test("whatever the sizes, a reply keeps to its limit, and each option in it is whole", () => {
    const code = fc.constantFrom(43, 121, 224, 225, 226, 227);
    const cases = fc.record({
      sizes: fc.uniqueArray(fc.tuple(code, fc.nat(600)), { selector: ([code]) => code }),
      parameters: fc.array(code),
      maxSize: fc.nat(2000),
      idSize: fc.integer({ min: 1, max: 300 }),
      relaySize: fc.integer({ min: 1, max: 300 }),
    });
    const holds = ({ sizes, parameters, maxSize, idSize, relaySize }) => {
      const config = { options: sizes.map(([code, size]) => custom(code, size)) };
      const options = { 61: Buffer.alloc(idSize, 61), 82: Buffer.alloc(relaySize, 82) };
      const { reply, frame, omitted } = exchange({ parameters, maxSize, options }, { config });
      expect(frame.length - 14).toBeLessThanOrEqual(Math.min(Math.max(maxSize, 576), 1500));
      expect(checksumsHold(frame)).toBe(true);
      expect([...reply.options.keys()].slice(0, 6)).toEqual([53, 54, 51, 58, 59, 1]);
      for (const [code, size] of [...sizes, [61, idSize], [82, relaySize]]) {
        const wanted = parameters.includes(code) || code === 61 || code === 82;
        if (reply.options.has(code) || (wanted && omitted === 0)) {
          expect(reply.options.get(code)?.toString("hex")).toBe(custom(code, size).hex);
        }
      }
    };
    fc.assert(fc.property(cases, holds), { seed: 1, numRuns: 2000 });
  });
});
