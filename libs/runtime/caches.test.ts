import { expect, test } from "vitest";
import { Node } from "#kube/kinds";
import { Caches } from "./caches.js";

// Lazy, so that nothing is listed.
const whole = { ...Node, lazy: true };
const names = { ...whole, trim: ({ metadata: { name } }) => ({ metadata: { name } }) };

test("equal watches share an informer", () => {
  const again = { ...whole };
  const caches = new Caches({}, [whole, again]);
  expect(caches.of(again)).toBe(caches.of(whole));
});

test("watches that trim differently each get their own", () => {
  const caches = new Caches({}, [names, whole]);
  expect(caches.of(names).kind).toBe(names);
  expect(caches.of(whole).kind).toBe(whole);
});

test("a trim that nobody declared is refused", () => {
  expect(() => new Caches({}, [names]).of(whole)).toThrow("Node is not among the declared watches");
});
