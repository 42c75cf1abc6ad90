import { expect, test } from "vitest";
import { hasWrongClass } from "./wrong-class.js";

test.each([
  ["LoadBalancer", undefined, "berth.dev/pool", true],
  ["LoadBalancer", undefined, "berth.dev/sites", true],
  ["LoadBalancer", "berth.dev/L2", "note", true],
  ["LoadBalancer", "berth", "note", true],
  ["LoadBalancer", "berth.dev/l2", "berth.dev/pool", false],
  ["LoadBalancer", "example.com/other", "berth.dev/pool", false],
  ["LoadBalancer", undefined, "note", false],
  ["ClusterIP", undefined, "berth.dev/pool", false],
])("a %s Service of class %s with %s: %s", (type, loadBalancerClass, key, wrong) => {
  const metadata = { name: "web", annotations: { [key]: "lab" } };
  expect(hasWrongClass({ metadata, spec: { type, loadBalancerClass } })).toBe(wrong);
});
