import fc from "fast-check";
import { expect, test } from "vitest";
import { formatAddress, toAddress } from "./address.js";
import { contains, formatRange, parseRange, sizeOf, subtract, union } from "./ranges.js";

test.each([
  ["10.0.0.5", "10.0.0.5"],
  ["10.0.0.5 - 10.0.0.9", "10.0.0.5-10.0.0.9"],
  ["192.168.30.1/24", "192.168.30.0-192.168.30.255"],
  ["0.0.0.0/0", "0.0.0.0-255.255.255.255"],
])("reads %s", (text, want) => {
  expect(formatRange(parseRange(text))).toBe(want);
});

test("an address survives its text form", () => {
  fc.assert(
    fc.property(fc.nat(2 ** 32 - 1), (address) => toAddress(formatAddress(address)) === address),
    { seed: 1 },
  );
});

test("range arithmetic agrees with sets of addresses", () => {
  const ranges = fc.array(fc.record({ first: fc.nat(40), last: fc.nat(40) }), { maxLength: 6 });
  const all = Array.from({ length: 42 }, (_, i) => i);
  const covers = (list, address) => list.some(({ first, last }) => first <= address && address <= last);
  fc.assert(
    fc.property(ranges, ranges, (offered, holes) => {
      const left = subtract(union(offered), union(holes));
      const want = all.filter((address) => covers(offered, address) && !covers(holes, address));
      expect(all.filter((address) => contains(left, address))).toEqual(want);
      expect(sizeOf(left)).toBe(want.length);
    }),
    { seed: 1, numRuns: 500 },
  );
});
