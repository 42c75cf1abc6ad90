import { expect, test } from "vitest";
import { toAddress } from "#ipam/address";
import { Book } from "#ipam/book";
import { parsePool } from "#ipam/pool";
import { segmentClashes } from "./shared-segment.js";

function tenant(name, start, end, { held = [] as number[], ...config } = {}) {
  const book = new Book();
  for (const host of held) book.set(toAddress(`10.0.0.${host}`), { owner: `Claim/default/${name}/${host}` });
  const ipv4Config = { cidr: "10.0.0.0/24", pool: { start: `10.0.0.${start}`, end: `10.0.0.${end}` }, ...config };
  return {
    book,
    pool: parsePool({ metadata: { namespace: "default", name }, spec: { networkName: name, ipv4Config } }),
  };
}

test.each([
  ["ranges apart", tenant("b", 50, 59, { router: "10.0.0.1" }), undefined],
  ["ranges that overlap", tenant("b", 15, 59), "10.0.0.15-10.0.0.19"],
  ["a range over the other's router", tenant("b", 1, 9), "10.0.0.1."],
  ["a static address in the other's range", tenant("b", 50, 59, { held: [12] }), "10.0.0.12."],
  ["one static address in both", tenant("b", 50, 59, { held: [99] }), "10.0.0.99."],
])("%s", (_name, other, want) => {
  const own = tenant("a", 10, 19, { router: "10.0.0.1", held: [99] });
  expect(segmentClashes(own, [own, other])).toEqual(want ? [expect.stringContaining(want)] : []);
});
