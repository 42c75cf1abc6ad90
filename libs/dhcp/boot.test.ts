import { expect, test } from "vitest";
import { BOOT, firmware, IPXE } from "./boot.fixture.js";
import { encodeOption } from "./custom-options.js";
import { checksumsHold, exchange } from "./exchange.fixture.js";

const NOTHING = { nextServer: "0.0.0.0", file: "" };
const vendor = (text) => ({ 60: Buffer.from(text) });
const hex = (text) => Buffer.from(text).toString("hex");
const urlOf = (length) => "http://boot.example/".padEnd(length, "x");

function told(options, { pool = BOOT, machine, config = {}, request = {} } = {}) {
  const { reply } = exchange(
    { options, ...request },
    { config: { boot: pool ?? undefined, ...config }, boot: machine },
  );
  const text = (code) => reply.options.get(code)?.toString();
  return { nextServer: reply.nextServer, file: reply.file, 60: text(60), 66: text(66), 67: text(67) };
}

test.each([
  ["a BIOS", firmware(0), BOOT.bios],
  ["x64 UEFI", firmware(7), BOOT.uefiX64],
  ["x64 UEFI that follows RFC 4578's misprint", firmware(9), BOOT.uefiX64],
  ["arm64 UEFI", firmware(11), BOOT.uefiArm64],
  ["32-bit UEFI", firmware(6), ""],
  ["a list of architectures", { 93: Buffer.of(0, 6, 0, 7) }, BOOT.uefiX64],
  ["a ROM with only a vendor class", vendor("PXEClient:Arch:00007:UNDI:003016"), BOOT.uefiX64],
  ["a ROM that names no architecture", vendor("PXEClient"), BOOT.bios],
  ["iPXE on a BIOS", { ...firmware(0), ...IPXE }, BOOT.ipxe],
  ["iPXE with RFC 3004's user class", { ...firmware(7), 77: Buffer.from("\x04iPXE") }, BOOT.ipxe],
])("the file for %s", (_name, options, file) => {
  expect(told(options)).toEqual({ nextServer: BOOT.nextServer, file });
});

test.each([
  [16, BOOT.httpX64],
  [19, BOOT.httpArm64],
])("HTTP boot on architecture %i is answered as HTTPClient, if there is a URL for it", (type, file) => {
  expect(told(firmware(type, "HTTPClient"))).toMatchObject({ file, 60: "HTTPClient" });
  expect(told(firmware(type, "HTTPClient"), { pool: { ipxe: "a" } })).toEqual(NOTHING);
});

test("nothing is sent without boot, to an operating system, or in a NAK", () => {
  expect(told({ ...firmware(16, "HTTPClient"), ...IPXE }, { pool: null })).toEqual(NOTHING);
  expect(told(vendor("MSFT 5.0"), { request: { parameters: [60, 66, 67] } })).toEqual(NOTHING);
  expect(told(firmware(0), { request: { type: "REQUEST", requested: "192.168.48.99" } })).toEqual(NOTHING);
});

test("a machine's fields override the pool's one by one, and an empty one sends no file", () => {
  const machine = { bios: "rescue.0", ipxe: "" };
  expect(told(firmware(0), { machine })).toEqual({ nextServer: BOOT.nextServer, file: "rescue.0" });
  expect(told(firmware(7), { machine }).file).toBe(BOOT.uefiX64);
  expect(told({ ...firmware(0), ...IPXE }, { machine }).file).toBe("");
  expect(told(firmware(0), { machine, pool: null }).file).toBe("rescue.0");
});

test("without a file of its own, iPXE gets that of its architecture", () => {
  expect(told({ ...firmware(0), ...IPXE }, { pool: { bios: "pxelinux.0" } }).file).toBe("pxelinux.0");
});

test.each([
  [127, "file"],
  [128, 67],
  [255, 67],
])("a URL of %i characters goes in %s, even of the smallest reply", (length, place) => {
  const sent = told(firmware(16, "HTTPClient"), { pool: { httpX64: urlOf(length) } });
  expect(sent).toEqual({ ...NOTHING, 60: "HTTPClient", [place]: urlOf(length) });
});

test.each([
  [127, 32, 2],
  [200, 20, 3],
])("a URL of %i characters survives %i routes that overload the reply", (length, count, overload) => {
  const routes = Array.from({ length: count }, (_, i) => ({ to: `10.99.${i}.0/24`, via: "192.168.48.254" }));
  const config = { routes, boot: { ipxe: urlOf(length) } };
  const { reply, frame } = exchange({ options: IPXE, parameters: [3, 12, 121] }, { config, hostname: "h".repeat(50) });
  expect(reply.file || String(reply.options.get(67))).toBe(urlOf(length));
  expect(reply.options.get(121)).toHaveLength(8 * count + 5);
  expect(reply.options.get(52)).toEqual(Buffer.of(overload));
  expect(checksumsHold(frame)).toBe(true);
});

test("custom options give way for a client that boot answers, and for no other", () => {
  const config = { options: [60, 66, 67].map((code) => ({ code, hex: hex("custom") })) };
  const setup = { pool: null, machine: BOOT, config };
  expect(told(firmware(0), setup)).toEqual({ nextServer: BOOT.nextServer, file: BOOT.bios });
  expect(told({}, setup)).toEqual({ ...NOTHING, 60: "custom", 66: "custom", 67: "custom" });
});

test("a pool with boot refuses option 67", () => {
  expect(encodeOption({ code: 67, value: "a" })).toEqual({ code: 67, hex: "61" });
  expect(encodeOption({ code: 67, value: "a" }, { boot: true }).error).toContain("ipv4Config.boot");
});
