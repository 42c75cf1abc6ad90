import { expect, test } from "vitest";
import { toAddress } from "#ipam/address";
import { Book } from "#ipam/book";
import { parsePool } from "#ipam/pool";
import { conflictsOf, conflictVerdict } from "./conflicts.js";
import { LOOK_AHEAD, nextDue } from "./due.js";

const ipv4Config = {
  cidr: "10.0.0.0/24",
  router: "10.0.0.1",
  serverIP: "10.0.0.2",
  pool: { end: "10.0.0.99", exclude: ["10.0.0.50"] },
};
const pool = parsePool({ metadata: { namespace: "a", name: "lab" }, spec: { networkName: "lab", ipv4Config } });
const book = new Book();
const released = { releasedAt: new Date(0).toISOString(), reusableAt: new Date(1000).toISOString() };
book.set(toAddress("10.0.0.10"), { owner: "Claim/a/web/0", mac: "holder" });
book.set(toAddress("10.0.0.11"), { owner: "IPPool/a/lab/10.0.0.11" });
book.set(toAddress("10.0.0.12"), { owner: "Claim/a/old/0", mac: "former", ...released });

test.for([
  ["the serverIP", 2, "other", 0, "ServerIPInUse"],
  ["a held address", 10, "other", 0, "AddressInUse"],
  ["a free address", 20, "other", 0, "Squatter"],
  ["its own address", 10, "holder", 0, "NoConflict"],
  ["the router's address", 1, "other", 0, "NoConflict"],
  ["an excluded address", 50, "other", 0, "NoConflict"],
  ["an address outside the range", 200, "other", 0, "NoConflict"],
  ["an address held without a MAC", 11, "other", 0, "NoConflict"],
  ["its released address, within the lease", 12, "former", 999, "NoConflict"],
  ["its released address, after the lease", 12, "former", 1000, "Squatter"],
])("a machine that uses %s", ([, n, mac, now, reason]) => {
  const report = { machines: [{ address: `10.0.0.${n}`, mac }] };
  const conflicts = conflictsOf([report, report], { pool, book, serverIP: "10.0.0.2", now });
  expect(conflictVerdict(conflicts).reason).toBe(reason);
  expect(Object.values(conflicts).flat()).toHaveLength(reason === "NoConflict" ? 0 : 1);
});

test("the addresses due always cover the next allocations, and seldom change", () => {
  const lists = new Set();
  let list;
  for (let taken = 0; taken < 90; taken++) {
    const supply = Array.from({ length: 100 }, (_, i) => taken + i);
    list = nextDue(supply, new Map(), list);
    lists.add(list);
    expect(list).toEqual(expect.arrayContaining(supply.slice(0, LOOK_AHEAD).map((n) => `0.0.0.${n}`)));
  }
  expect(lists.size).toBe(10);
});
