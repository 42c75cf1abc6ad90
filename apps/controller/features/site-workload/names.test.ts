import fc from "fast-check";
import { expect, test } from "vitest";
import { childName, workloadLabel } from "./names.js";

test("a short pair stays readable", () => expect(childName("point-of-sale", "shop-1")).toBe("point-of-sale--shop-1"));

test("every way to split one text into a workload and a site gives a valid name of its own", () => {
  const word = fc.constantFrom("a", "xn", "1", "b".repeat(20));
  const parts = fc.array(fc.tuple(word, fc.constantFrom("-", "--", ".")), { minLength: 2, maxLength: 11 });
  const check = (all) => {
    const pairs = all
      .slice(1)
      .map((_, n) => [all.slice(0, n + 1), all.slice(n + 1)].map((half) => half.flat().slice(0, -1).join("")))
      .filter(([, site]) => site.length <= 63 && !site.includes("."));
    const names = pairs.map(([workload, site]) => childName(workload, site));
    expect(new Set(names).size).toBe(pairs.length);
    for (const name of names) expect(name).toMatch(/^(?!xn--)[a-z][-a-z0-9]{0,50}[a-z0-9]$/);
  };
  fc.assert(fc.property(parts, check), { seed: 1, numRuns: 500 });
});

test("a workload cannot be named so as to take another's children or pods", () => {
  const long = "a".repeat(70);
  expect(childName(long, "shop")).not.toContain("--");
  expect(childName(`${long}b`, "shop")).not.toBe(childName(long, "shop"));
  expect(workloadLabel(long)).toMatch(/^a{50}_[0-9a-f]{12}$/);
});
