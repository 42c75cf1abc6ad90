import { expect, test } from "vitest";
import { BLOCKS_ANNOTATION } from "#api/names";
import { formatBlockList } from "./block-list.js";
import { toHostname } from "./hostname.js";
import { canonicalMac } from "./mac.js";
import { arrangePools } from "./network.js";
import { parsePool } from "./pool.js";
import { formatRange } from "./ranges.js";

const object = (config, metadata = {}, status) => ({
  metadata: { namespace: "default", name: "lab", generation: 2, ...metadata },
  spec: { networkName: "lab", ipv4Config: { cidr: "10.0.0.0/24", ...config } },
  status,
});

test.each([
  [{}, "10.0.0.1-10.0.0.254"],
  [{ cidr: "10.0.0.77/24", router: "10.0.0.1", serverIP: "10.0.0.3" }, "10.0.0.2,10.0.0.4-10.0.0.254"],
  [{ pool: { start: "10.0.0.250" } }, "10.0.0.250-10.0.0.254"],
  [
    {
      pool: {
        ranges: [
          { start: "10.0.0.30", end: "10.0.0.39" },
          { start: "10.0.0.5", end: "10.0.0.9" },
        ],
      },
    },
    "10.0.0.5-10.0.0.9,10.0.0.30-10.0.0.39",
  ],
  [
    {
      pool: { end: "10.0.0.3", ranges: [{ start: "10.0.0.3", end: "10.0.0.9" }] },
      reservations: [{ address: "10.0.0.9" }],
    },
    "10.0.0.1-10.0.0.8",
  ],
])("offers %j as %s", (config, want) => {
  expect(parsePool(object(config)).dynamic.map(formatRange).join()).toBe(want);
});

test.each([
  [{ router: "10.0.0.255" }, "spec.ipv4Config.router: 10.0.0.255 is the broadcast address"],
  [{ pool: { start: "10.0.0.9", end: "10.0.0.3" } }, "spec.ipv4Config.pool.start: the start comes after the end"],
  [{ pool: { exclude: ["10.0.0.1", "10.0.0.9-10.0.0.3"] } }, "spec.ipv4Config.pool.exclude[1]"],
])("names the field in %j", (config, message) => {
  expect(parsePool(object(config)).invalid.message).toContain(message);
});

test("a repeated reservation is left out, and harms nothing else", () => {
  const reservations = [
    { address: "10.0.0.5", macAddress: "52:54:00:00:00:0A" },
    { address: "10.0.0.6", macAddress: "52-54-00-00-00-0a" },
  ];
  expect(parsePool(object({ reservations }))).toMatchObject({
    invalid: undefined,
    ignoredReservations: [expect.stringContaining("reservations[1]")],
  });
});

test("the list of blocks counts only for its own network, and is written as ranges", () => {
  const listing = (text) => parsePool(object({}, { annotations: { [BLOCKS_ANNOTATION]: text } }));
  const { listedBlocks } = listing("default/lab: 10.0.1.0/24, 10.0.0.0/24,10.0.9.0/24");
  expect(formatBlockList("default/lab", listedBlocks)).toBe("default/lab: 10.0.0.0-10.0.1.255,10.0.9.0-10.0.9.255");
  expect(listing("default/other: 10.0.0.0/24")).toMatchObject({ listedBlocks: [], invalid: undefined });
  for (const text of ["nonsense", "default/lab: x", "default/lab: 0.0.0.0/0"])
    expect(listing(text).invalid.message).toContain(BLOCKS_ANNOTATION);
});

test("of two overlapping pools, the one just widened gives way, even if older", () => {
  const ready = (observedGeneration) => ({ conditions: [{ type: "Ready", reason: "Ready", observedGeneration }] });
  const widened = object({ cidr: "10.0.0.0/23" }, { name: "old", creationTimestamp: "2020" }, ready(1));
  const settled = object({ cidr: "10.0.1.0/24" }, { name: "new", creationTimestamp: "2021" }, ready(2));
  expect(arrangePools([widened, settled]).map(({ key, invalid }) => [key, invalid?.reason])).toEqual([
    ["default/new", undefined],
    ["default/old", "Overlap"],
  ]);
});

test.each(["FA:CF:8E:50:82:FC", "fa-cf-8e-50-82-fc", "facf.8e50.82fc", "FACF8E5082FC"])("reads the MAC %s", (text) => {
  expect(canonicalMac(text)).toBe("fa:cf:8e:50:82:fc");
});

test.each([
  ["web-1.lab", "web-1.lab"],
  ["My VM; $(reboot)", "My-VM-reboot"],
  ["…", undefined],
])("makes a host name of %s", (name, want) => {
  expect(toHostname(name)).toBe(want);
});
