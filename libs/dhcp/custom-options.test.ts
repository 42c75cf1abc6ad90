import options from "dhcp/lib/options.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeOption } from "./custom-options.js";
import { codeNamed } from "./dictionary.js";

test.each([
  [{ name: "tftpServer", value: "boot" }, 66, "626f6f74"],
  [{ name: "tftp-server-name", value: "boot" }, 66, "626f6f74"],
  [{ name: "Boot_File_Name", value: "é" }, 67, "c3a9"],
  [{ name: "log-servers", value: ["10.0.0.1", "10.0.0.2"] }, 7, "0a0000010a000002"],
  [{ code: 7, value: "10.0.0.1, 10.0.0.2" }, 7, "0a0000010a000002"],
  [{ name: "broadcast-address", value: "10.0.0.255" }, 28, "0a0000ff"],
  [{ name: "time-offset", value: -3600 }, 2, "fffff1f0"],
  [{ name: "default-ip-ttl", value: "64" }, 23, "40"],
  [{ name: "mtuSizes", value: [576, 1500] }, 25, "024005dc"],
  [{ name: "ip-forwarding", value: false }, 19, "00"],
  [{ name: "netbios-node-type", value: "H-node" }, 46, "08"],
  [{ name: "vendor-encapsulated-options", value: [6, 1, 8] }, 43, "060108"],
  [{ name: "tftp-server-address", value: "10.0.0.1" }, 150, "0a000001"],
  [{ code: 20, value: true }, 20, "01"],
  [{ code: 34, value: false }, 34, "00"],
  [{ code: 36, value: 1 }, 36, "01"],
  [{ code: 39, value: "False" }, 39, "00"],
  [{ code: 45, value: ["10.0.0.1", "10.0.0.2"] }, 45, "0a0000010a000002"],
  [{ code: 68, value: "10.0.0.1" }, 68, "0a000001"],
  [{ code: 224, value: "hi" }, 224, "6869"],
  [{ code: 224, hex: "C0:A8 0001" }, 224, "c0a80001"],
  [{ code: 224, hex: "" }, 224, ""],
])("encodes %j", (option, code, hex) => {
  expect(encodeOption(option)).toEqual({ code, hex });
});

test.each([
  [{ name: "tftpServre", value: "x" }, '"tftpServre" is not a known name'],
  [{ name: "constructor", value: "x" }, "not a known name"],
  [{ name: "randomIP", value: true }, "not a known name"],
  [{ value: "x" }, "exactly one of name and code"],
  [{ code: 255, hex: "00" }, "from 1 to 254"],
  [{ code: 66 }, "exactly one of value and hex"],
  [{ code: 66, value: "x", hex: "00" }, "exactly one of value and hex"],
  [{ name: "domain-name-servers", value: "1.1.1.1" }, "ipv4Config.dns"],
  [{ name: "domain-search", value: "a" }, "ipv4Config.domainSearch"],
  [{ code: 249, hex: "00" }, "ipv4Config.routes"],
  [{ code: 58, value: 10 }, "ipv4Config.leaseTime"],
  [{ code: 61, hex: "00" }, "part of the DHCP exchange"],
  [{ code: 80, value: true }, "part of the DHCP exchange"],
  [{ code: 7, value: "10.0.0.1x" }, 'IPv4 address such as 10.20.0.1, not "10.0.0.1x"'],
  [{ code: 7, value: [] }, "at least one item"],
  [{ code: 33, value: ["10.0.0.1"] }, "in pairs"],
  [{ code: 23, value: 256 }, "from 0 to 255, not 256"],
  [{ code: 23, value: 1.5 }, "whole number"],
  [{ code: 19, value: 2 }, "true or false"],
  [{ code: 46, value: 3 }, "B-node (1)"],
  [{ code: 43, value: "01:02" }, "takes hex"],
  [{ code: 66, value: 5 }, "takes text, not 5"],
  [{ code: 66, value: "" }, "cannot be empty"],
  [{ code: 224, value: 5 }, "no known type"],
  [{ code: 224, hex: "123" }, "needs hex such as"],
  [{ code: 224, value: "x".repeat(1025) }, "the most is 1024"],
])("refuses case %#", (option, cause) => {
  expect(encodeOption(option)).toEqual({ error: expect.stringContaining(cause) });
});

test("each of the package's names means its own code", () => {
  // The package's name for 249 is Kea's for 121. Both are refused alike.
  const known = Object.entries(options.opts).filter(([code]) => Number(code) < 255 && code !== "249");
  for (const [code, { name, config, attr }] of known) {
    for (const alias of [name, config, attr].filter(Boolean)) expect([alias, codeNamed(alias)]).toEqual([alias, +code]);
  }
});

test("any value gives bytes or an error", () => {
  const settles = (code, value) => {
    const result = encodeOption({ code, value });
    expect(result.error ?? result.hex).toMatch(/^(option \d+ .|([0-9a-f]{2})+$)/);
  };
  fc.assert(fc.property(fc.nat(256), fc.jsonValue({ maxDepth: 2 }), settles), { seed: 1, numRuns: 3000 });
});
