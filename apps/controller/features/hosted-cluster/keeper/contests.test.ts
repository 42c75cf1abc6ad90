import { expect, test } from "vitest";
import { Contests } from "./contests.js";

const MINUTE = 60_000;

function repairsEvery(ms) {
  const contests = new Contests();
  const warned = Array.from({ length: 12 }, (_, n) => contests.repaired("a", `rival ${n + 1}`, n * ms));
  return { contests, warnedAt: warned.flatMap((warn, n) => (warn ? n + 1 : [])) };
}

test("the tenth repair warns, once, until ten minutes pass without one", () => {
  const { contests, warnedAt } = repairsEvery(3 * MINUTE);
  expect(warnedAt).toEqual([10]);
  expect(contests.current(42 * MINUTE)).toEqual(["a: rival 10"]);
  expect(contests.current(43 * MINUTE)).toEqual([]);
});

test("rare repairs never add up", () => {
  expect(repairsEvery(10 * MINUTE).warnedAt).toEqual([]);
});
