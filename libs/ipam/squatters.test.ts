import { expect, test } from "vitest";
import { toAddress } from "./address.js";
import { Allocator } from "./allocator.js";
import { Book } from "./book.js";
import { arrangePools } from "./network.js";
import { usageOf } from "./usage.js";

const ipv4Config = { cidr: "10.0.0.0/24", pool: { start: "10.0.0.1", end: "10.0.0.8" } };
const pools = arrangePools([{ metadata: { namespace: "a", name: "lab" }, spec: { networkName: "lab", ipv4Config } }]);

test.for([
  ["none", [], [1, 2, 3, 4, 5, 6, 7, 8], "PoolExhausted"],
  ["outside the range", [99], [1, 2, 3, 4, 5, 6, 7, 8], "PoolExhausted"],
  ["a few", [1, 3], [2, 4, 5, 6, 7, 8], "AddressesSquatted"],
  ["more than a quarter", [1, 2, 3, 4], [5, 6, 7, 8, 3, 4], "AddressesSquatted"],
  ["everywhere", [1, 2, 3, 4, 5, 6, 7, 8], [3, 4, 5, 6, 7, 8], "AddressesSquatted"],
])("squatters: %s", ([, used, given, reason]) => {
  const found = new Map(used.map((n) => [toAddress(`10.0.0.${n}`), "intruder"]));
  const book = new Book();
  const squatters = new Map([["a/lab", found]]);
  const allocator = new Allocator({ pools, book, now: 0, allows: () => true, inDoubt: () => false, squatters });
  const ask = (n) =>
    allocator.decide({ owner: `C/a/m${n}/0`, network: "a/lab", role: "claim", mac: `${n}`, created: "" });
  expect(usageOf(pools[0], book, () => undefined, 0, found).available).toBe(given.length);
  expect(given.map((_, n) => ask(n).address % 256)).toEqual(given);
  expect(ask(99).problem.reason).toBe(reason);
});
