import fc from "fast-check";
import { expect, test } from "vitest";
import { formatMac, toMac } from "#dhcp/mac";
import { formatAddress } from "#ipam/address";
import { blockWith, GUEST, poolsOf } from "./segment.fixture.js";
import { Table } from "./table.js";

const OLD = { mac: GUEST, since: "2025-01-01T00:00:00Z" };

function served(table, mac, pools = poolsOf({})) {
  const binding = table.find(toMac(mac), pools);
  return binding && formatAddress(binding.address);
}

test.each([
  ["a held address", [[{ "10.20.0.10": GUEST }]], "10.20.0.10"],
  ["a MAC in another spelling", [[{ "10.20.0.10": "52-54-00-00-00-01" }]], "10.20.0.10"],
  ["not a paused one", [[{ "10.20.0.10": { ...OLD, paused: true } }]], undefined],
  ["not one outside the pools", [[{ "10.21.0.10": GUEST }]], undefined],
  ["not one of another network", [[{ "10.20.0.10": GUEST }, "default/other"]], undefined],
  ["the older of two", [[{ "10.20.0.10": GUEST }], [{ "10.20.1.10": OLD }]], "10.20.1.10"],
  [
    "not the newer in place of a paused one",
    [[{ "10.20.0.9": { ...OLD, paused: true }, "10.20.0.10": GUEST }]],
    undefined,
  ],
  [
    "the newer once the older is released",
    [[{ "10.20.0.9": { ...OLD, releasedAt: OLD.since }, "10.20.0.10": GUEST }]],
    "10.20.0.10",
  ],
  [
    "this network's, beside an older elsewhere",
    [[{ "10.20.0.9": OLD }, "default/other"], [{ "10.20.0.10": GUEST }]],
    "10.20.0.10",
  ],
])("serves %s", (_name, blocks, address) => {
  const table = new Table();
  for (const block of blocks) table.put(blockWith(...block));
  expect(served(table, GUEST)).toBe(address);
});

test("the address picks the pool, also inside one block", () => {
  const pools = poolsOf(
    { name: "low", cidr: "10.20.0.0/25" },
    { name: "bad", cidr: "x" },
    { name: "high", cidr: "10.20.0.128/25" },
  );
  const { bindings } = blockWith({ "10.20.0.127": GUEST, "10.20.0.128": GUEST });
  expect(bindings.map((binding) => pools.poolOf(binding).name)).toEqual(["low", "high"]);
});

test("after any run of updates, a MAC has the oldest address in the blocks that remain", () => {
  const entry = fc.record({ host: fc.nat(5), mac: fc.nat(3), year: fc.nat(2) });
  const step = fc.record({ block: fc.nat(2), entries: fc.uniqueArray(entry, { selector: ({ host }) => host }) });
  const agrees = (steps) => {
    const table = new Table();
    const model = new Map();
    for (const { block, entries } of steps) {
      const rows = entries.map(({ host, mac, year }) => ({
        address: `10.20.${block}.${host}`,
        mac: formatMac(mac + 2),
        since: `202${year}`,
      }));
      model.set(block, rows);
      if (rows.length > 0) table.put(blockWith(Object.fromEntries(rows.map((row) => [row.address, row]))));
      else table.remove(`default/lab-10-20-${block}-0`);
    }
    const rows = [...model.values()].flat().sort((a, b) => (a.since + a.address < b.since + b.address ? -1 : 1));
    expect(table.size).toBe(new Set(rows.map(({ mac }) => mac)).size);
    for (const mac of [2, 3, 4, 5].map(formatMac)) {
      expect(served(table, mac)).toBe(rows.find((row) => row.mac === mac)?.address);
    }
  };
  fc.assert(fc.property(fc.array(step), agrees), { seed: 1, numRuns: 500 });
});
