import fc from "fast-check";
import { expect, test } from "vitest";
import { toAddress } from "./address.js";
import { Allocator } from "./allocator.js";
import { Book } from "./book.js";
import { arrangePools } from "./network.js";
import { contains } from "./ranges.js";

const poolsOf = (ipv4Config) =>
  arrangePools([{ metadata: { namespace: "default", name: "lab" }, spec: { networkName: "lab", ipv4Config } }]);
const demandOf = (n) => ({
  owner: `Claim/default/m${n}/eth0`,
  network: "default/lab",
  role: "claim",
  mac: `mac-${n}`,
  created: "",
});
const allocatorFor = (pools, book, now) =>
  new Allocator({ pools, book, now, allows: () => true, inDoubt: () => false });

test("through any arrivals, departures and pool edits, no address has two holders and no holder moves", () => {
  const machines = fc.uniqueArray(fc.nat(15));
  const round = fc.record({
    present: machines,
    start: fc.nat(9),
    size: fc.nat(12),
    excluded: fc.array(fc.nat(20), { maxLength: 4 }),
    waitMs: fc.nat(90_000),
  });
  const ip = (n) => (n < 6 ? `10.0.0.${250 + n}` : `10.0.1.${n - 6}`);
  fc.assert(
    fc.property(fc.array(round, { maxLength: 12 }), (rounds) => {
      const book = new Book();
      const held = new Map();
      const leasedUntil = new Map();
      let now = 0;
      for (const { present, start, size, excluded, waitMs } of rounds) {
        now += waitMs;
        const pools = poolsOf({
          cidr: "10.0.0.0/23",
          leaseTime: 60,
          pool: { start: ip(start), end: ip(start + size), exclude: excluded.map(ip) },
        });
        const allocator = allocatorFor(pools, book, now);
        for (const [n, address] of held) {
          if (present.includes(n)) continue;
          allocator.release(demandOf(n).owner, "deleted");
          leasedUntil.set(address, { n, until: now + 60_000 });
          held.delete(n);
        }
        for (const n of present) {
          const { address } = allocator.decide(demandOf(n));
          if (held.has(n)) expect(address).toBe(held.get(n));
          else if (address !== undefined) {
            expect(contains(pools[0].dynamic, address)).toBe(true);
            const lease = leasedUntil.get(address);
            expect(!lease || lease.n === n || lease.until <= now, "no other machine's lease still runs").toBe(true);
            held.set(n, address);
          }
        }
        expect(new Set(held.values()).size).toBe(held.size);
        for (const block of allocator.draft.blocks.values())
          for (const [address, entry] of block) book.set(address, entry);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a /8 takes one block for its first addresses", () => {
  const allocator = allocatorFor(poolsOf({ cidr: "10.0.0.0/8" }), new Book(), 0);
  const addresses = Array.from({ length: 10 }, (_, n) => allocator.decide(demandOf(n)).address);
  expect(addresses.at(-1)).toBe(toAddress("10.0.0.10"));
  expect(allocator.draft.blocks.size).toBe(1);
});
